import { once } from 'node:events';
import { pino } from 'pino';
import { connect, startWorker } from 'stepherd';
import { callTool, slow, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { QueueWorker } from '../../src/store/bullmq/queue-worker.ts';
import { Store } from '../../src/store/store.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { restartableRedis, until, workerProcesses } from '../support/processes.ts';
import { DONE, enqueue, processFleet } from './setup.ts';

test('close lets a step end within its grace, and takes no other', async () => {
  const { opened, open } = gate();
  const lookup = spyTool('lookup', 'read', () => opened);
  const fleet = await fleetOf({ agents: [agentWith([lookup])], script: [callTool('lookup', {}), DONE] });
  await enqueue(fleet, 'a');
  await until(() => lookup.execute.mock.calls.length);
  const closed = fleet.workers[0].close({ graceMs: 60_000 });
  open('found');
  await closed;

  expect(await fleet.calls('a')).toMatchObject([{ result: 'found' }]);
  expect(fleet.claude.requests).toHaveLength(1);
  expect((await fleet.status()).workers).toEqual([]);
});

test('past its grace, close hands back reads and model calls, and leaves writes to finish', async () => {
  const { opened, open } = gate();
  let closing = false;
  const tools = ['read', 'idempotent', 'keyed', 'once'].map((effect) =>
    spyTool(effect, effect, () => (effect === 'read' && !closing ? gate().opened : opened)),
  );
  const fleet = await fleetOf({
    agents: [agentWith(tools)],
    lockMs: 600_000,
    script: ({ goal }) => (goal === 'asking' ? slow(DONE, closing ? 1 : 600_000) : [callTool(goal, {}), DONE]),
  });
  const ids = ['asking', ...tools.map(({ name }) => name)];
  for (const id of ids) await enqueue(fleet, id);
  await until(() => tools.every(({ execute }) => execute.mock.calls.length));
  await until(() => fleet.claude.requests.filter(({ status }) => status).length === 5);

  closing = true;
  const closed = fleet.workers[0].close({ graceMs: 0 });
  await expect.poll(() => fleet.store.queue('helper').getActiveCount()).toBe(3);
  open('written');
  await closed;
  await fleet.startWorker();

  for (const id of ids) expect(await fleet.wait(id)).toMatchObject({ status: 'completed', toolErrors: 0 });
  expect(tools.map(({ execute }) => execute.mock.calls.length)).toEqual([2, 1, 1, 1]);
});

test('a process exits by itself once its worker has closed, with a model call under way', async () => {
  const { fleet, processes } = await processFleet([callTool('once', {}), slow(DONE, 600_000)]);
  const worker = await processes.start({ graceMs: 0, lockMs: 600_000 });
  await enqueue(fleet, 'a');
  await until(() => fleet.claude.requests.length === 2);
  worker.signal('SIGTERM');

  expect(await worker.exited).toBe(0);
});

async function ownRedis(script) {
  const redis = await restartableRedis();
  const claude = await startFakeClaude({ script });
  const fleet = await connect({ redisUrl: redis.url });
  onTestFinished(() => Promise.all([fleet.close(), claude.close()]));
  return { redis, claude, fleet };
}

test.each(['stopped', 'long gone', 'frozen'])('a closed worker exits by itself when Redis is %s', async (fate) => {
  const { redis, claude, fleet } = await ownRedis([slow(DONE, 600_000)]);
  const processes = workerProcesses({ redisUrl: redis.url, claude }, { graceMs: 100 });
  const busy = await processes.start({ concurrency: 1 });
  await enqueue(fleet, 'a');
  await until(() => claude.requests.length);
  const idle = await processes.start();

  const pid = Number(/process_id:(\d+)/.exec(await fleet.store.redis.info('server'))[1]);
  if (fate === 'frozen') process.kill(pid, 'SIGSTOP');
  else await redis.stop();
  // By then the workers are between attempts to reconnect, which is another path through closing.
  if (fate === 'long gone')
    await new Promise((resolve) => fleet.store.redis.on('reconnecting', (gapMs) => gapMs >= 500 && resolve()));
  try {
    for (const worker of [busy, idle]) worker.signal('SIGTERM');
    const codes = [];
    for (const worker of [busy, idle]) void worker.exited.then((code) => codes.push(code));
    await expect.poll(() => codes).toEqual([0, 0]);
  } finally {
    if (fate === 'frozen') process.kill(pid, 'SIGCONT');
  }
});

test('a worker that was abandoned while it reconnected stays shut', async () => {
  const { fleet } = await ownRedis([DONE]);
  const store = await Store.open(fleet.store, 'worker');
  onTestFinished(() => store.close());
  const worker = new QueueWorker('{stepherd}-idle', async () => {}, { store, autorun: false });
  const blocking = await worker.getBackend().blockingClient;

  worker.abandon();
  await once(blocking, 'end');

  await expect(blocking.connect()).rejects.toThrow('closed');
});

test('a write is left to finish even when Redis is gone, and is recorded if it comes back', async () => {
  const { opened, open } = gate();
  const pay = spyTool('pay', 'once', () => opened);
  const { redis, claude, fleet } = await ownRedis([callTool('pay', {}), DONE]);
  const place = { redisUrl: redis.url, apiKey: 'any', baseUrl: claude.url, logger: pino({ level: 'silent' }) };
  const worker = await startWorker({ agents: [agentWith([pay])], ...place });
  await enqueue(fleet, 'a');
  await until(() => pay.execute.mock.calls.length);

  // A worker with nothing to wait for shows how long giving up on Redis takes.
  const idle = await startWorker({ agents: [agentWith([], { name: 'other' })], ...place });
  await redis.stop();
  const closed = worker.close({ graceMs: 0 });
  await idle.close({ graceMs: 0 });
  await redis.start();
  await until(async () => (await fleet.status().catch(() => {}))?.workers);
  open('paid');
  await closed;

  expect(await fleet.calls('a')).toMatchObject([{ result: 'paid' }]);
});
