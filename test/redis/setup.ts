import { connect, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, vi } from 'vitest';
import { serve } from '../server/setup.ts';
import { agentWith, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

/** Closes a server or topology with its test. */
export async function owned(starting) {
  const started = await starting;
  onTestFinished(() => started.close());
  return started;
}

/** A client fails at once while Redis is away, and until it has reconnected. This asks again. */
export function onceBack(ask) {
  return until(() => ask().catch((error) => (error.code === 'unavailable' ? undefined : Promise.reject(error))));
}

/** A client and a worker on `redisUrl`. Each run looks something up, pays once, and ends. */
export async function fleetOn(
  redisUrl,
  { namespace = 'stepherd', look = () => 'ok', pay = () => 'ok', workers = 1, ...options } = {},
) {
  const claude = await owned(startFakeClaude({ script: [callTool('look', {}), callTool('pay', {}), say('Done.')] }));
  const logger = { debug() {}, info() {}, warn: vi.fn(), error: vi.fn() };
  const paid = [];
  const payment = spyTool('pay', 'once', (_input, { runId }) => paid.push(runId) && pay());
  const agents = [agentWith([spyTool('look', 'read', look), payment])];
  const place = { redisUrl, namespace, logger, confirmIntents: options.confirmIntents };
  const fleet = await owned(connect(place));

  async function addWorker() {
    const model = { apiKey: 'any', baseUrl: claude.url };
    const worker = await startWorker({ agents, lockMs: 2000, webhook: false, ...model, ...place, ...options });
    onTestFinished(() => worker.close({ graceMs: 0 }));
    return worker;
  }
  const enqueue = async (id) => (await fleet.enqueue({ agent: 'helper', goal: 'Pay', id })).id;

  /** Every one of these runs completes, and has paid once. */
  async function expectPaid(ids) {
    const runs = await Promise.all(ids.map((id) => onceBack(() => fleet.wait(id, { until: 'ended' }))));
    expect(runs.map(({ status }) => status)).toEqual(ids.map(() => 'completed'));
    expect(paid.filter((id) => ids.includes(id)).sort()).toEqual(ids.toSorted());
    expect(logger.error).not.toHaveBeenCalled();
  }

  return {
    fleet,
    claude,
    paid,
    worker: workers ? await addWorker() : undefined,
    addWorker,
    enqueue,
    enqueueMany: (count) => Promise.all(Array.from({ length: count }, () => enqueue())),
    expectPaid,
    warnings: (pattern = /./) => logger.warn.mock.calls.map(([, text]) => text).filter((text) => pattern.test(text)),
  };
}

/** The names of the queues on the board, which has also shown its page on Redis. */
export async function boardOf(fleet) {
  const { ask, queues } = await serve(fleet);
  expect((await ask('/board/api/redis/stats')).status).toBe(200);
  return (await queues()).map(({ name }) => name);
}
