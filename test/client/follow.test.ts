import { pino } from 'pino';
import { connect, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { restartableRedis, until } from '../support/processes.ts';

const GOAL = { agent: 'helper', goal: 'Hi', id: 'a' };
const SCRIPT = [callTool('pay', {}), say('Done.')];

async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

test('wait stops for a person, unless told to wait for the end', async () => {
  const { opened, open } = gate();
  const pay = spyTool('pay', 'once', () => opened, { timeoutMs: 10 });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script: SCRIPT });
  await fleet.enqueue(GOAL);
  const ended = fleet.wait('a', { until: 'ended' });

  expect(await fleet.wait('a')).toMatchObject({ status: 'waiting', reason: 'outcome_unknown' });
  expect((await fleet.status()).agents[0].waiting).toEqual({ outcome_unknown: 1 });
  open('paid');
  expect(await ended).toMatchObject({ status: 'completed', output: 'Done.' });
});

test('wait ends on its timeout, its signal, a closed client or an unknown id, and the run stays', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  await fleet.enqueue(GOAL);
  await expect(fleet.wait('a', { timeoutMs: 20 })).rejects.toMatchObject({ code: 'timeout' });
  await expect(fleet.wait('a', { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: 'TimeoutError' });
  await expect(fleet.wait('a', { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
  await expect(fleet.wait('b')).rejects.toMatchObject({ code: 'not_found' });

  const client = await connect({ redisUrl: fleet.redisUrl, namespace: 'stepherd' });
  const waiting = client.wait('a').catch(({ code }) => code);
  await client.close();
  expect(await waiting).toBe('unavailable');
  expect(await fleet.get('a')).toMatchObject({ status: 'queued' });
});

test('watch yields each event once, as it happens, and resumes after any of them', async () => {
  const { opened, open } = gate();
  const fleet = await fleetOf({ agents: [agentWith([spyTool('pay', 'once', () => opened)])], script: SCRIPT });
  await fleet.enqueue(GOAL);
  const events = [];
  for await (const event of fleet.watch('a')) {
    events.push(event);
    if (event.status === 'running') open('paid');
  }

  expect(events.map(({ type, status }) => status ?? type)).toEqual(['goal', 'running', 'step', 'step', 'completed']);
  for (const [index, { id }] of events.entries()) {
    expect(await collect(fleet.watch('a', { after: id }))).toEqual(events.slice(index + 1));
  }
});

test('while Redis is down a client fails at once; afterwards it, its waits and the worker carry on', async () => {
  const redis = await restartableRedis();
  const claude = await startFakeClaude({ script: SCRIPT });
  const { opened, open } = gate();
  const pay = spyTool('pay', 'once', () => opened);
  const place = { redisUrl: redis.url, logger: pino({ level: 'silent' }) };
  const fleet = await connect(place);
  const worker = await startWorker({ ...place, agents: [agentWith([pay])], apiKey: 'any', baseUrl: claude.url });
  onTestFinished(() => Promise.all([worker.close(), fleet.close(), claude.close()]));
  await fleet.enqueue(GOAL);
  const following = Promise.all([fleet.wait('a'), collect(fleet.watch('a'))]);
  await until(async () => pay.execute.mock.calls.length && (await fleet.get('a')));

  await redis.stop();
  open('paid');
  const next = { ...GOAL, id: 'b' };
  for (const ask of [() => fleet.enqueue(next), () => fleet.get('a'), () => fleet.list(), () => fleet.status()]) {
    await expect(ask()).rejects.toMatchObject({ code: 'unavailable' });
  }
  await redis.start();

  const [run, events] = await following;
  expect(run).toMatchObject({ status: 'completed', steps: 2 });
  expect(events).toEqual((await fleet.timeline('a')).events);
  expect(pay.execute).toHaveBeenCalledOnce();
  await fleet.enqueue(next);
  expect(await fleet.wait('b')).toMatchObject({ status: 'completed' });
});

test('enqueue gives up on a Redis that does not answer, and sending it again makes one run', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const pid = Number(/process_id:(\d+)/.exec(await fleet.store.redis.info('server'))[1]);
  process.kill(pid, 'SIGSTOP');
  const failure = await fleet.enqueue(GOAL).catch(({ code }) => code);
  process.kill(pid, 'SIGCONT');

  expect(failure).toBe('unavailable');
  await fleet.enqueue(GOAL);
  expect((await fleet.list()).items).toMatchObject([{ id: 'a' }]);
});
