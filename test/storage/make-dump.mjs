// Writes format-<N>.json from the built package, and over an existing one only with --replace. BullMQ's keys are left
// out: they are in BullMQ's format, and a run's record must be enough to carry it on.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { fail, startTestFleet } from 'stepherd/testing';
import { deadLetterWebhook, enableWebhooks, leaseWebhooks } from '../../dist/store/fleet/webhooks.js';
import { readKeys } from './keys.mjs';
import { agentsOf, HALF_AN_HOUR_MS, OTHER_WAITS, STATES, script } from './scene.mjs';

// A tool's exception is recorded with its stack, which would name this machine's folders.
Error.stackTraceLimit = 0;

const never = new Promise(() => {});
const { helper, deployed, withoutPay } = agentsOf((tool) => {
  if (tool === 'mail') throw new Error('The connection was reset.');
  return tool === 'ship' || tool === 'scan' ? never : 'ok';
});
const fleet = await startTestFleet({
  agents: [helper],
  claude: { batches: { endAfterMs: Infinity } },
  async script(request) {
    if (request.goal.startsWith('ponder')) await never;
    if (request.goal === 'look') await fleet.backlogs.pause('march');
    return { fail: fail(400), retry: fail(500) }[request.goal] ?? script(request);
  },
});
const { store, backlogs } = fleet;
const enqueue = (id, goal, agent = 'helper', more = {}) =>
  fleet.enqueue({ agent, id, goal, context: { shop: 'harbour' }, ...more });
const any = async (filter) => (await fleet.list(filter)).items.length > 0;
async function until(read) {
  for (let tries = 0; tries < 1500; tries += 1) {
    const value = await read();
    if (value) return value;
    await sleep(20);
  }
  throw new Error(`This never came true: ${read}`);
}

const goals = { completed: 'refund', escalated: 'escalate', refused: 'refuse', failed: 'fail' };
for (const [id, goal] of Object.entries({ ...goals, approval: 'pay', outcome_unknown: 'mail' })) {
  await enqueue(id, goal);
  await fleet.wait(id);
}
await enqueue('queued', 'answer', 'later');
for (const id of ['first-of-group', 'in-line']) await enqueue(id, 'answer', 'later', { group: 'cus_1' });
await enqueue('delayed', 'answer', 'helper', { delayMs: HALF_AN_HOUR_MS });
await enqueue('sleep', 'nap');
await enqueue('summarised', 'overflow');
// Enough for one child's call at a time.
await enqueue('children', 'delegate', 'helper', { maxUsd: 0.6 });

// The only worker that has `pay` gives its only slot to a `scan` that never ends.
await fleet.startWorker({ agents: [deployed], concurrency: 1 });
await enqueue('tool_elsewhere', 'pay', 'deployed');
const { pending } = await fleet.wait('tool_elsewhere');
await enqueue('scanning', 'scan', 'deployed');
await until(async () => (await fleet.timeline('scanning')).open);
await fleet.startWorker({ agents: [withoutPay] });
await fleet.approve('tool_elsewhere', pending[0].callId);
await enqueue('tool_limit', 'scan', 'deployed');

const backlog = (name, maxUsd, asks, mode) =>
  backlogs.start({
    name,
    maxUsd,
    mode,
    agent: 'helper',
    idColumn: 'Id',
    goal: '{{Ask}}',
    rows: asks.map((Ask, Id) => ({ Id, Ask })),
  });
await backlog('march', 10, ['answer', 'look', 'answer', 'answer', 'answer', 'answer', 'answer']);
await until(() => any({ reason: 'paused' }));
await backlog('april', 0.000001, ['answer']);
await until(() => any({ reason: 'budget' }));
await backlog('may', 10, Array(6).fill('answer'), 'batch');
await until(() => fleet.claude.batches[0]?.polls.length);

await new Queue(store.goalsQueue().name, { connection: store.redis }).add('goal', { agent: 'helper' });
await until(() => fleet.deadLetters.list({ reason: 'malformed_goal' }).then(({ items }) => items[0]));

await enableWebhooks(store);
for (const id of ['unheard', 'cancelled']) {
  await enqueue(id, 'answer', 'later');
  await fleet.cancel(id);
}
await deadLetterWebhook(store, (await leaseWebhooks(store, 1, 1000)).deliveries[0], 'The receiver answered 500.');

await enqueue('mid-step', 'ship');
await until(async () => (await store.redis.hkeys(store.key('step:mid-step'))).join().includes('intent:'));
await enqueue('key_in_use', 'ship');
await enqueue('retry', 'retry');

const keys = await until(async () => {
  const keys = await readKeys(store.redis, store.key('*'));
  const isThere = ([id, [status, reason]]) => {
    const { hash } = keys[store.key(`run:${id}`)];
    return hash.status === status && hash.reason === (reason ?? '');
  };
  const isWaitedFor = (reason) => keys[store.key('counts')].hash[`*|waiting|${reason}`];
  return Object.entries(STATES).every(isThere) && OTHER_WAITS.every(isWaitedFor) && keys;
});
// It names this machine.
delete keys[store.key('workers')];

const file = new URL(`format-${keys[store.key('format')].string}.json`, import.meta.url);
writeFileSync(file, `${JSON.stringify({ takenAt: Date.now(), keys }, null, 2)}\n`, {
  flag: process.argv.includes('--replace') ? 'w' : 'wx',
});
// The call in mid-step never ends, so the fleet cannot be closed.
process.exit();
