import { callTool } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { DONE, enqueue, jobsLeft, processFleet } from './setup.ts';

const KILLS = 20;
const RUNS_A_KILL = 10;
const CALLS = ['read', 'keyed', 'idempotent', 'once', 'read', 'keyed', 'idempotent', 'once', 'read'];

// One run of each wave holds a call open, so the kill is sure to land in a step. Its neighbours die wherever they are.
const heldCall = (wave) => wave % CALLS.length;

function script({ goal, step }) {
  const [wave, place] = goal.split('/').map(Number);
  const n = step - 1;
  return n < CALLS.length ? callTool(CALLS[n], { n, ms: 20, hold: place === 0 && n === heldCall(wave) }) : DONE;
}

test('200 runs of 10 steps on three workers outlive 20 kills, and no effect is made twice', async () => {
  const { fleet, processes } = await processFleet(script, { lockMs: 2000 });
  await Promise.all([processes.start(), processes.start(), processes.start()]);
  const ids = [];
  const killed = [];
  for (let wave = 0; wave < KILLS; wave += 1) {
    const runs = Array.from({ length: RUNS_A_KILL }, (_, place) => `${wave}/${place}`);
    ids.push(...runs);
    await Promise.all(runs.map((id) => enqueue(fleet, id)));
    const call = { run: runs[0], n: heldCall(wave) };
    const victim = await processes.inCall(call);
    expect(await victim.kill()).toBe('SIGKILL');
    expect(processes.ledger({ ...call, event: 'end', pid: victim.pid })).toEqual([]);
    killed.push(victim.pid);
    await processes.start();
  }
  await Promise.all(ids.map((id) => fleet.wait(id)));
  await until(async () => (await jobsLeft(fleet)) === 0);

  const starts = processes.ledger({ event: 'start' });
  for (const id of ids) {
    const run = await fleet.get(id);
    const calls = await fleet.calls(id);
    const attemptsOf = (n) => starts.filter((entry) => entry.run === id && entry.n === n);
    expect(calls.map(({ input }) => input.n)).toEqual([...calls.keys()]);
    for (const [n, { tool, result }] of calls.entries()) {
      if (result) expect(attemptsOf(n).map(({ pid }) => pid)).toContain(result.pid);
      if (tool === 'once') expect(attemptsOf(n).length).toBeLessThanOrEqual(1);
      if (tool === 'keyed') expect(new Set(attemptsOf(n).map(({ key }) => key)).size).toBe(1);
    }
    if (run.status === 'completed') {
      expect(run).toMatchObject({ steps: 10, toolErrors: 0 });
    } else {
      expect(run).toMatchObject({ status: 'waiting', reason: 'outcome_unknown', pending: [{ tool: 'once' }] });
      expect(killed).toEqual(expect.arrayContaining(attemptsOf(calls.length - 1).map(({ pid }) => pid)));
    }
  }
}, 300_000);
