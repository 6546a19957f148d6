import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { enqueue, processFleet } from '../fleet/setup.ts';
import { stepsOf } from '../loop/setup.ts';
import { until } from '../support/processes.ts';
import { childrenOf, handOut, isParent, numbered } from './setup.ts';

const GOALS = numbered(200);
const HELD = [20, 90, 160];

/** Each child makes one write. One in ten also sleeps, and is then told that its transcript is too long. */
function script(request) {
  const { goal, step, lastTurn, body } = request;
  if (isParent(request)) return step === 1 ? handOut(...GOALS) : say('Done.');
  if (lastTurn) return say('The write is made.');
  const n = GOALS.indexOf(goal);
  const isLong = n % 10 === 0;
  if (body.messages.length === 1) return callTool('keyed', { n, hold: HELD.includes(n), sleepMs: isLong ? 50 : 0 });
  return isLong && step === 2 ? fail(400, { message: 'prompt is too long' }) : say(goal);
}

test('200 children on three workers that are being killed each run exactly once', async () => {
  const { fleet, processes } = await processFleet(script, { withChild: true, concurrency: 8, lockMs: 2000 });
  await Promise.all([processes.start(), processes.start(), processes.start()]);
  await enqueue(fleet, 'parent');

  for (const n of HELD) {
    await (await processes.inCall({ n })).kill();
    await processes.start();
  }
  processes.release();
  await until(async () => (await fleet.get('parent')).status === 'completed');

  const children = await childrenOf(fleet, 'parent');
  expect(children).toMatchObject(GOALS.map((output) => ({ status: 'completed', steps: 2, output })));
  expect((await fleet.list({ agent: 'scout', limit: 1000 })).items).toHaveLength(200);
  expect((await fleet.calls('parent')).map(({ shown }) => shown)).toEqual(GOALS);
  expect(new Set(processes.ledger().map(({ run, key }) => `${run} ${key}`)).size).toBe(200);
  expect((await stepsOf(fleet, children[20])).filter(({ summary }) => summary)).toHaveLength(1);
}, 120_000);
