import { subagent } from 'stepherd';
import { callTool, callTools } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, spyTool } from '../support/fleet.ts';
import { boom, DONE, ended, heard, refusedAs, scene } from './scenes.ts';

const PAY = [callTool('pay', {}, { id: 'c1' }), DONE];
const attemptOf = async (fleet, id) => (await fleet.wait(id)).pending[0].attempt;

test.for(['own', "a sub-agent's"])('an answer belongs to one attempt of a call that is %s', async (whose) => {
  const pay = spyTool('pay', 'once', boom);
  const clerk = subagent(agentWith([pay], { name: 'clerk' }), { description: 'Pays.' });
  const fleet = await scene([pay, clerk], ({ goal }) =>
    goal === 'own' ? PAY : [callTool('clerk', { goal: 'own' }), DONE],
  );
  const { id } = await fleet.run(whose);
  expect(await attemptOf(fleet, id)).toBe(1);
  await fleet.resolve(id, 'c1', { happened: false });
  expect(await attemptOf(fleet, id)).toBe(2);

  for (const stale of [
    { happened: false },
    { happened: false, attempt: 1 },
    { happened: true, attempt: 1 },
    { happened: false, attempt: 3 },
  ]) {
    await refusedAs(fleet.resolve(id, 'c1', stale), 'conflict');
  }
  expect(await fleet.resolveAll({ tool: 'pay', happened: false })).toMatchObject({ count: 0 });
  expect(pay.execute).toHaveBeenCalledTimes(2);

  pay.execute.mockReturnValue('paid');
  await fleet.resolve(id, 'c1', { happened: false, attempt: 2 });
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
  await fleet.resolve(id, 'c1', { happened: false, attempt: 2 });
  await refusedAs(fleet.resolve(id, 'c1', { happened: false, attempt: 1 }), 'conflict');
  expect(pay.execute).toHaveBeenCalledTimes(3);
});

test('a call that reconcile has run again since a person was asked is a new attempt', async () => {
  const answers = [undefined, { happened: false }];
  const pay = spyTool('pay', 'once', boom, { reconcile: () => answers.shift() });
  const fleet = await scene([pay], PAY);
  const { id } = await fleet.run('Pay');
  // As a raised cap would wake it.
  await fleet.store.redis.sadd(fleet.store.key('waking'), id);
  await expect.poll(async () => (await fleet.get(id)).pending[0]?.attempt).toBe(2);
  await refusedAs(fleet.resolve(id, 'c1', { happened: false, attempt: 1 }), 'conflict');
  expect(pay.execute).toHaveBeenCalledTimes(2);
});

test('a message that comes again under its id is answered once', async () => {
  const fleet = await scene([], () => DONE);
  const { id } = await fleet.run('Go');
  const send = (text, messageId) => fleet.send(id, text, { messageId });
  await Promise.all([send('Refund it', 'm1'), send('Refund it', 'm1')]);
  await ended(fleet, id);

  expect(await send('Refund it', 'm1')).toMatchObject({ status: 'completed', unread: 0 });
  await refusedAs(send('Something else', 'm1'), 'conflict');
  await send('Refund it', 'm2');
  await ended(fleet, id);
  expect(heard(fleet)).toEqual(['Go', 'Refund it', 'Refund it']);
});

test('a decision on a parent is refused if two sub-agents have used that call id', async () => {
  const pay = spyTool('pay', 'once', undefined, { needsApproval: true });
  const clerk = subagent(agentWith([pay], { name: 'clerk' }), { description: 'Pays.' });
  const both = callTools(['clerk', { goal: 'ana' }], ['clerk', { goal: 'bo' }]);
  const fleet = await scene([clerk], ({ goal }) => [
    goal === 'Go' ? both : callTool('pay', { to: goal }, { id: 'c1' }),
    DONE,
  ]);
  const { id } = await fleet.run('Go');
  await expect.poll(async () => (await fleet.get(id)).pending).toHaveLength(2);

  await refusedAs(fleet.approve(id, 'c1'), 'conflict');
  await fleet.approve((await fleet.get(id)).pending[0].runId, 'c1');
  await refusedAs(fleet.approve(id, 'c1'), 'conflict');
  expect((await fleet.get(id)).pending).toHaveLength(1);
});
