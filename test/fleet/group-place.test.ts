import { subagent } from 'stepherd';
import { callTool } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { called, DONE, ended, scene } from '../governing/scenes.ts';
import { agentWith, gate, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

const child = (name, tools) => subagent(agentWith(tools, { name }), { description: 'Helps.' });
const enqueue = (fleet, id, more) => fleet.enqueue({ agent: 'helper', goal: id, id, group: 'cus_1', ...more });
const linedUp = (fleet) => fleet.store.redis.zrange(fleet.store.key('line:helper|cus_1'), 0, -1);

/** The run `old` has a grandchild in the middle of a write, and `new` stands behind it. */
async function midWrite() {
  const { opened, open } = gate();
  const write = spyTool('write', 'once', () => opened);
  const turns = {
    old: callTool('middle', { goal: 'pass' }),
    pass: callTool('clerk', { goal: 'write' }),
    write: callTool('write'),
  };
  const tools = [child('middle', [child('clerk', [write])])];
  const fleet = await scene(tools, ({ goal, step }) => (step === 1 && turns[goal]) || DONE, { groupConcurrency: 1 });
  for (const id of ['old', 'new']) await enqueue(fleet, id);
  await called(write);
  await until(async () => (await fleet.tree('old')).children[0].run.reason === 'children');
  return { fleet, open };
}

test("a cancelled run keeps its group's place until its last sub-agent has finished writing", async () => {
  const { fleet, open } = await midWrite();
  expect(await fleet.cancel('old')).toMatchObject({ status: 'cancelled' });
  expect(await linedUp(fleet)).toEqual(['new']);
  open('written');
  expect(await ended(fleet, 'new')).toMatchObject({ status: 'completed' });
});

test('a run that is continued meanwhile goes on in that place', async () => {
  const { fleet, open } = await midWrite();
  await fleet.cancel('old');
  await fleet.send('old', 'Never mind');
  expect(await ended(fleet, 'old')).toMatchObject({ status: 'completed' });
  expect(await linedUp(fleet)).toEqual(['new']);
  open('written');
  expect(await ended(fleet, 'new')).toMatchObject({ status: 'completed' });
});

test('a run that is purged meanwhile frees the place', async () => {
  const { fleet, open } = await midWrite();
  await fleet.cancel('old');
  await fleet.purge('old');
  open('written');
  expect(await ended(fleet, 'new')).toMatchObject({ status: 'completed' });
});

test('goals of a group that are due at one time run in the order sent', async () => {
  const fleet = await scene([], () => DONE, { groupConcurrency: 1 }, { workers: 3 });
  const ids = Array.from({ length: 30 }, (_, index) => `goal-${30 - index}`);
  const runAt = new Date(Date.now() + 1000).toISOString();
  await fleet.pause();
  for (const id of ids) await enqueue(fleet, id, { runAt });
  await fleet.resume();
  for (const id of ids) await ended(fleet, id);

  expect(fleet.claude.requests.map(({ body }) => body.messages[0].content[0].text)).toEqual(ids);
  expect(await fleet.store.redis.keys(fleet.store.key('later:*'))).toEqual([]);
});
