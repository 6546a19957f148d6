// Writes format-<N>.json from the built package, and never over an existing one. BullMQ's keys are left out: they are
// in BullMQ's format, and a run's record must be enough to carry it on.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { fail, startTestFleet } from 'stepherd/testing';
import { deadLetterWebhook, enableWebhooks, leaseWebhooks } from '../../dist/store/webhooks.js';
import { readKeys } from './keys.mjs';
import { agentsOf, STATES, script } from './scene.mjs';

// A tool's exception is recorded with its stack, which would name this machine's folders.
Error.stackTraceLimit = 0;

const [helper] = agentsOf((tool) => {
  if (tool === 'mail') throw new Error('The connection was reset.');
  return tool === 'ship' ? new Promise(() => {}) : 'ok';
});
const fleet = await startTestFleet({
  agents: [helper],
  async script(request) {
    if (request.goal === 'look') await fleet.backlogs.pause('march');
    return { fail: fail(400), retry: fail(500) }[request.goal] ?? script(request);
  },
});
const { store, backlogs } = fleet;
const enqueue = (id, goal, agent = 'helper') => fleet.enqueue({ agent, id, goal, context: { shop: 'harbour' } });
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

const backlog = (name, maxUsd, asks) =>
  backlogs.start({
    name,
    maxUsd,
    agent: 'helper',
    idColumn: 'Id',
    goal: '{{Ask}}',
    rows: asks.map((Ask, Id) => ({ Id, Ask })),
  });
await backlog('march', 10, ['answer', 'look', 'answer', 'answer', 'answer', 'answer', 'answer']);
await until(() => any({ reason: 'paused' }));
await backlog('april', 0.000001, ['answer']);
await until(() => any({ reason: 'budget' }));

await new Queue(store.goalsQueueName, { connection: store.redis }).add('goal', { agent: 'helper' });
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
  return Object.entries(STATES).every(isThere) && keys;
});
// It names this machine.
delete keys[store.key('workers')];

const file = new URL(`format-${keys[store.key('format')].string}.json`, import.meta.url);
writeFileSync(file, `${JSON.stringify({ takenAt: Date.now(), keys }, null, 2)}\n`, { flag: 'wx' });
// The call in mid-step never ends, so the fleet cannot be closed.
process.exit();
