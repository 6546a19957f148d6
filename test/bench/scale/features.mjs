import { median, round, timeMs } from '../timing.mjs';
import { agentName } from './agents.mjs';

const agent = agentName(0);
const WORST = 8;

// `given` is the goal of a new run for each trial. A string is a command line or a request line.
const FEATURES = {
  enqueue: {
    library: (fleet) => fleet.enqueue({ agent, goal: 'answer' }),
    cli: `run ${agent} answer --no-wait`,
    http: ['POST /v1/runs', { agent, goal: 'answer' }],
  },
  'run and wait': {
    library: async (fleet) => fleet.wait((await fleet.enqueue({ agent, goal: 'look' })).id),
    cli: `run ${agent} look`,
  },
  'show a run': {
    given: 'look',
    library: (fleet, { id }) => Promise.all([fleet.get(id), fleet.timeline(id)]),
    cli: 'show RUN',
    http: 'GET /v1/runs/RUN/events',
    page: 'GET /runs/RUN',
  },
  'find a run': {
    given: 'look',
    library: (fleet, { id }) => fleet.get(id),
    http: 'GET /v1/runs/RUN',
    page: 'GET /runs?id=RUN',
  },
  list: { library: (fleet) => fleet.list(), cli: 'list', http: 'GET /v1/runs', page: 'GET /runs' },
  "list an agent's": {
    library: (fleet) => fleet.list({ agent, status: 'completed', limit: 10 }),
    http: `GET /v1/runs?agent=${agent}&status=completed&limit=10`,
  },
  inbox: {
    library: (fleet) => fleet.list({ status: 'waiting', reason: 'approval' }),
    http: 'GET /v1/runs?status=waiting&reason=approval',
    page: 'GET /inbox',
  },
  status: { library: (fleet) => fleet.status(), cli: 'status', http: 'GET /v1/status', page: 'GET /' },
  activity: { library: (fleet) => fleet.activity({ span: 'day' }), page: 'GET /?span=day' },
  metrics: { library: (fleet) => fleet.metrics(), http: 'GET /metrics' },
  board: { page: `GET /board/api/queues?activeQueue=${agent}` },
  'group dead letters': {
    library: (fleet) => fleet.deadLetters.groups(),
    cli: 'dlq list',
    http: 'GET /v1/dead-letters/groups',
    page: 'GET /dead-letters',
  },
  'list dead letters': {
    library: (fleet) => fleet.deadLetters.list(),
    http: 'GET /v1/dead-letters',
    page: 'GET /board/api/queues?activeQueue=dead%20letters',
  },
  approve: {
    given: 'pay',
    library: (fleet, { id, pending }) => fleet.approve(id, pending[0].callId),
    cli: 'approve RUN CALL',
    http: ['POST /v1/runs/RUN/calls/CALL/approve', {}],
    page: 'POST /runs/RUN/approve?call=CALL&by=ops',
  },
  cancel: {
    given: 'pay',
    library: (fleet, { id }) => fleet.cancel(id),
    cli: 'cancel RUN',
    http: ['POST /v1/runs/RUN/cancel', {}],
    page: 'POST /runs/RUN/cancel',
  },
  send: {
    given: 'look',
    library: (fleet, { id }) => fleet.send(id, 'Thanks.'),
    cli: 'send RUN Thanks.',
    http: ['POST /v1/runs/RUN/messages', { text: 'Thanks.' }],
    page: 'POST /runs/RUN/send?text=Thanks.',
  },
  redrive: {
    given: 'fail',
    library: (fleet, { id }) => fleet.redrive(id),
    cli: 'dlq redrive RUN',
    http: ['POST /v1/runs/RUN/redrive', {}],
    page: 'POST /runs/RUN/redrive',
  },
  purge: { given: 'look', library: (fleet, { id }) => fleet.purge(id), cli: 'purge RUN', http: 'DELETE /v1/runs/RUN' },
  pause: { library: (fleet) => fleet.pause('spare'), cli: 'pause spare', http: ['POST /v1/pause', { agent: 'spare' }] },
  'show a backlog': {
    library: (fleet) => fleet.backlogs.get('invoices'),
    cli: 'backlog status invoices',
    http: 'GET /v1/backlogs/invoices',
    page: 'GET /backlogs/invoices',
  },
  'list backlogs': { library: (fleet) => fleet.backlogs.list(), http: 'GET /v1/backlogs', page: 'GET /backlogs' },
};

/** The fleets take each trial in turn, so that a busy moment of the machine falls on all. */
export async function timeFeatures(sites, repeat) {
  const [, few, many] = sites;
  const rows = {};
  for (const [feature, { given, ...ways }] of Object.entries(FEATURES)) {
    for (const way of Object.keys(ways)) {
      // Only a process that stays has anything to warm up.
      const [warmUp, trials] = way === 'cli' ? [0, Math.ceil(repeat / 3)] : [3, repeat];
      const times = new Map(sites.map((site) => [site.name, []]));
      for (let trial = -warmUp; trial < trials; trial += 1) {
        for (const site of sites) {
          const run = given && (await site.run(given));
          const ms = await timeMs(() => use(site, feature, way, run));
          if (trial >= 0) times.get(site.name).push(ms);
        }
      }
      const label = `${feature}, ${way}`;
      const row = Object.fromEntries([...times].map(([name, each]) => [name, round(median(each))]));
      const longest = await Promise.all(sites.map(({ commands }) => commands.longestMs(label)));
      rows[label] = { ...row, ratio: round(row[many.name] / row[few.name]), 'longest command': Math.max(...longest) };
    }
  }
  console.log('Medians in ms. The ratio is of the last fleet to the one before it, which has only fewer runs.');
  console.table(rows);

  const worst = (column, labels) =>
    labels
      .sort((a, b) => rows[b][column] - rows[a][column])
      .slice(0, WORST)
      .map((label) => `${label} ${rows[label][column]}`)
      .join('; ');
  const warm = Object.keys(rows).filter((label) => !label.endsWith('cli'));
  console.log(`The worst ratios: ${worst('ratio', Object.keys(rows))}`);
  console.log(`The worst times, apart from starting the CLI: ${worst(many.name, warm)}`);
}

export function use(site, feature, way, run) {
  const how = FEATURES[feature][way];
  if (way === 'library') return how(site.fleet, run);
  const [template, body] = [how].flat();
  const line = template.replace('RUN', () => run.id).replace('CALL', () => run.pending[0].callId);
  return way === 'cli' ? site.cli(...line.split(' ')) : site.http(line, body);
}
