import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { play, playCall } from '../loop/setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const sleeper = (ms) => spyTool('poll', 'read', (_input, ctx) => ctx.sleep(ms) ?? 'Not yet.');

test('a tool that sleeps delays each next step, and is not taken for a loop', async () => {
  const { run, calls, requests } = await play([sleeper(60)], [...Array(6).fill(callTool('poll')), say('Done.')]);

  const times = requests.filter(({ probe }) => !probe).map(({ at }) => at);
  expect(run.status).toBe('completed');
  expect(calls).toMatchObject(Array(6).fill({ repeat: null, shown: 'Not yet.' }));
  expect(Math.min(...times.slice(1).map((at, n) => at - times[n]))).toBeGreaterThanOrEqual(59);
});

test('a sleep that is no duration is an error of the tool', async () => {
  const { call } = await playCall(sleeper(Number.NaN));

  expect(call.error).toMatchObject({ code: 'tool_failed', detail: expect.stringContaining('sleep takes') });
});

test('a sleeping run holds no slot, and can be cancelled', async () => {
  const script = ({ goal }) => (goal === 'Wait' ? callTool('poll') : say('Done.'));
  const fleet = await fleetOf({ agents: [agentWith([sleeper(600_000)])], script, concurrency: 1 });
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Wait' });
  await expect.poll(() => fleet.get(id)).toMatchObject({ status: 'waiting', reason: 'sleep' });

  expect((await fleet.run('Answer')).status).toBe('completed');
  expect(await fleet.cancel(id)).toMatchObject({ status: 'cancelled', steps: 1 });
});
