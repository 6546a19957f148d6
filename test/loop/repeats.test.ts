import { callTool, callTools, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { findRepeat, foreseeRepeats, remember } from '../../src/loop/calls/repeats.ts';
import { seeded } from '../support/dice.ts';
import { gate, spyTool } from '../support/fleet.ts';
import { play } from './setup.ts';

const forever =
  (turnAt) =>
  ({ step, lastTurn }) =>
    lastTurn ? say('Stuck.') : turnAt(step);
const stopped = { status: 'failed', reason: 'repeated_calls', unresolved: 'Stuck.', output: null };

/** A character for each call: answered, warned or refused. */
const story = (seen) =>
  seen.map((shown) => (/repeated_call/.test(shown) ? 'R' : /Warning/.test(shown) ? 'W' : '.')).join('');

test.each([1, 2, 3, 4, 5])('a cycle of %i is warned in round 3, refused in 4 and stopped in 5', async (period) => {
  const look = spyTool('look', 'read');
  const { run, seen } = await play(
    [look],
    forever((step) => callTool('look', { n: step % period })),
    { workers: 2 },
  );

  expect(run).toMatchObject(stopped);
  expect(story(seen)).toBe(`${'..'.repeat(period)}${'W'.repeat(period)}${'R'.repeat(period)}R`);
  expect(look.execute).toHaveBeenCalledTimes(3 * period);
});

test.each([
  ['an unknown tool', () => callTool('other'), '..WRR'],
  ['invalid input', () => callTool('look', { a: 'one' }), '..WRR'],
  ['a write that is already done', () => callTool('pay'), '..WRR'],
  ['reordered keys', (step) => callTool('look', step % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 }), '..WRR'],
  ['reordered calls', (step) => (step % 2 ? callTools(['look'], ['pay']) : callTools(['pay'], ['look'])), '....WWRRRR'],
  ['a change that the model cannot see', () => callTool('stamped'), '..WRR'],
])('%s is a repeat', async (_name, turnAt, expected) => {
  const tools = [
    spyTool('look', 'read', undefined, { input: z.looseObject({ a: z.int().optional() }) }),
    spyTool('pay', 'once'),
    spyTool('stamped', 'read', () => crypto.randomUUID(), { toModel: () => 'same' }),
  ];
  const { run, seen } = await play(tools, forever(turnAt));

  expect(run).toMatchObject(stopped);
  expect(story(seen)).toBe(expected);
});

test.each([
  ['an answer that changes', spyTool('look', 'read', () => `${performance.now()} left`)],
  ['a tool that polls', spyTool('look', 'read', undefined, { polls: true })],
])('%s is no loop', async (_name, look) => {
  const { run, seen } = await play([look], ({ step }) => (step < 8 ? callTool('look') : say('Done.')));

  expect(run.status).toBe('completed');
  expect(story(seen)).toBe('.......');
});

test('the count passes from one worker to the next, and a redrive resets it', async () => {
  const handedOver = gate();
  const look = spyTool('look', 'read');
  const script = forever((step) => (step === 3 ? handedOver.opened.then(() => callTool('look')) : callTool('look')));
  const { fleet } = await play([look], [say('Ready.')]);
  fleet.claude.script(script);
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Loop' });
  await expect.poll(() => fleet.claude.requests).toHaveLength(4);
  await fleet.workers[0].close({ graceMs: 0 });
  handedOver.open();
  await fleet.startWorker();
  expect(await fleet.wait(id)).toMatchObject({ ...stopped, steps: 5 });

  await fleet.redrive(id);

  expect(await fleet.wait(id)).toMatchObject({ ...stopped, steps: 10 });
  expect(story((await fleet.calls(id)).map(({ shown }) => shown))).toBe('..WRR..WRR');
});

/** Tries every tail of the whole history against every period. */
function naiveTime(steps) {
  let most = 1;
  for (let start = 0; start < steps.length; start += 1) {
    const tail = steps.slice(start);
    for (const period of [1, 2, 3, 4, 5]) {
      if (tail.every((step, at) => step === tail[at % period])) most = Math.max(most, Math.ceil(tail.length / period));
    }
  }
  return most;
}

test('on any history, the few signatures that are kept count as a search of all of it would', () => {
  const below = seeded(2027);
  const reached = new Set();
  for (let trial = 0; trial < 200; trial += 1) {
    const any = () => `${'abc'[below(3)]}${below(2)}`;
    const cycle = Array.from({ length: 1 + below(6) }, any);
    const steps = [];
    let signatures = [];
    for (let at = 0; at < 30; at += 1) {
      const step = below(12) ? cycle[at % cycle.length] : any();
      const use = { name: step[0], input: {} };
      const foreseen = Math.max(1, ...foreseeRepeats([use], signatures).map(({ time }) => time));
      const { time, signature } = findRepeat([{ use, outcome: { shown: step[1] } }], signatures);

      const worst = Math.max(...[0, 1].map((answer) => naiveTime([...steps, step[0] + answer])));
      steps.push(step);
      expect([time, foreseen], steps.join(' ')).toEqual([naiveTime(steps), worst]);
      reached.add(time);
      signatures = remember(signatures, signature);
    }
  }
  expect([...reached]).toEqual(expect.arrayContaining([1, 2, 3, 4, 5]));
});
