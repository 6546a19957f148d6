import { Redis } from 'ioredis';
import { say } from 'stepherd/testing';
import { expect } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

/** So many rows run live before any is batched. */
export const FIRST = 5;
export const HELD = { endAfterMs: Infinity };
export const echo = ({ goal }) => say(`Re: ${goal}`);

/** A fleet, and a backlog in batch mode whose goals are `0`, `1` and so on. */
export async function batchFleet({ batches, expectRejections, ...options } = {}) {
  const defaults = { agents: [agentWith()], script: echo, lockMs: 1000, claude: { batches } };
  const fleet = await fleetOf({ ...defaults, ...options }, { expectRejections });
  const { backlogs, claude } = fleet;

  function start(batched, changes = {}) {
    const rows = Array.from({ length: FIRST + batched }, (_, n) => ({ n: `${n}` }));
    return backlogs.start({
      name: 'b',
      agent: 'helper',
      rows,
      goal: '{{n}}',
      idColumn: 'n',
      maxUsd: 50,
      mode: 'batch',
      ...changes,
    });
  }

  async function rows() {
    const all = [];
    for await (const row of backlogs.rows('b')) all.push(row);
    return all;
  }

  /** Waits until nothing is left of any batch, and checks the books against the fake's bill. */
  async function settled() {
    await backlogs.wait('b');
    const redis = new Redis(fleet.redisUrl);
    const leftOver = async () =>
      (await redis.keys('*')).filter((key) => /}:(reservations|requests:|pool:|batches:|members:)/.test(key));
    await expect
      .poll(leftOver, { timeout: 30_000 })
      .toEqual([])
      .finally(() => redis.disconnect());
    const backlog = await backlogs.get('b');
    expect(backlog.reservedUsd).toBe(0);
    expect(backlog.spentUsd + backlog.lostUsd).toBeLessThanOrEqual(backlog.maxUsd);
    if (backlog.lostUsd === 0) expect(backlog.spentUsd).toBeCloseTo(claude.bill().totalUsd, 6);
    else expect(backlog.spentUsd + backlog.lostUsd).toBeGreaterThan(claude.bill().totalUsd);
    return backlog;
  }

  /** The nth batch, once its creator has asked about it. From then on, new batches end at once. */
  async function held(index = 0) {
    await until(() => claude.batches[index]?.polls.length);
    claude.setBatches({ endAfterMs: 0 });
    return claude.batches[index];
  }

  const sizes = () => claude.batches.map(({ requests }) => requests.length);
  return { fleet, backlogs, claude, start, rows, settled, held, sizes };
}
