/** A form acts on what its page showed, however late or often it is posted. */
import { subagent } from 'stepherd';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { expect, test, vi } from 'vitest';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { boardFleet, serve } from './setup.ts';

/** `draw` gives a function that posts one of the page's forms as a browser would, and gives the notice that follows. */
async function formsOf(fleet) {
  const { ask } = await serve(fleet);
  const read = async (path) => (await ask(path)).text();
  const draw = async (path, action, place = 0) => {
    const forms = (await read(path)).matchAll(new RegExp(`action="([^"?]*/${action}(\\?[^"]*)?)"`, 'g'));
    const [, address] = [...forms][place];
    return async (fields = {}) => {
      const init = { method: 'POST', body: new URLSearchParams(fields), headers: { accept: 'text/html' } };
      const response = await ask(address.replaceAll('&amp;', '&'), init);
      return /id="done"[^>]*>([^<]*)/.exec(await read(response.headers.get('location')))[1];
    };
  };
  return { draw, read };
}

const failures = async (fleet, id) =>
  (await fleet.timeline(id)).events.filter(({ status }) => status === 'failed').length;

test('a follow-up form sends once, and a form drawn anew sends again', async () => {
  const fleet = await boardFleet();
  await fleet.run('Look it up', { id: 'r' });
  await fleet.workers[0].close();
  await fleet.pause();
  const { draw } = await formsOf(fleet);
  const messages = async () =>
    (await fleet.get('r')).unread + (await fleet.timeline('r')).events.filter(({ type }) => type === 'message').length;
  const send = await draw('/runs/r', 'send');

  await Promise.all([send({ text: 'Again.' }), send({ text: 'Again.' })]);
  expect(await send({ text: 'Again.' })).toBe('The message is sent.');
  expect(await send({ text: 'Other words.' })).toMatch(/^The message was not sent/);
  expect(await messages()).toBe(1);

  await (await draw('/runs/r', 'send'))({ text: 'Again.' });
  expect(await messages()).toBe(2);
});

test('"it did not happen" runs the call once more however often it is posted, and a result keeps its digits', async () => {
  const pay = spyTool('pay', 'once', () => Promise.reject(new Error('socket hang up')));
  const fleet = await fleetOf({ agents: [agentWith([pay])], script: [callTool('pay'), say('Done.')] });
  await fleet.run('Pay', { id: 'r' });
  const { draw, read } = await formsOf(fleet);
  const [again, staleHappened] = [await draw('/inbox', 'not-happened'), await draw('/inbox', 'happened')];

  await again({ by: 'ops' });
  await expect.poll(async () => (await fleet.get('r')).pending[0]?.attempt).toBe(2);
  expect(await again({ by: 'ops' })).toMatch(/^Your answer was not recorded/);
  expect(await staleHappened({ by: 'ops' })).toMatch(/^Your answer was not recorded/);
  await (await draw('/runs/r', 'happened'))({ by: 'ops', result: '{"receipt": 9007199254740993}' });

  await fleet.wait('r', { until: 'ended' });
  expect(pay.execute).toHaveBeenCalledTimes(2);
  expect(await fleet.calls('r')).toMatchObject([{ result: { receipt: '9007199254740993' } }]);
  expect(await read('/runs/r')).toContain('9007199254740993');
});

test("a parent's page decides the sub-agent's call that it showed, though another's has the same id", async () => {
  const pay = spyTool('pay', 'once', () => 'paid', { needsApproval: true });
  const clerk = subagent(agentWith([pay], { name: 'clerk' }), { description: 'Pays.' });
  const fleet = await fleetOf({
    agents: [agentWith([clerk])],
    script: ({ goal, step }) => {
      if (step > 1) return say('Done.');
      if (goal === 'Pay both') return callTools(['clerk', { goal: 'one' }], ['clerk', { goal: 'two' }]);
      return callTool('pay', { to: goal }, { id: 'call_0' });
    },
  });
  await fleet.enqueue({ agent: 'helper', goal: 'Pay both', id: 'r' });
  await expect.poll(async () => (await fleet.get('r')).pending).toHaveLength(2);
  const [first, second] = (await fleet.get('r')).pending;
  const approve = await (await formsOf(fleet)).draw('/runs/r', 'approve', 1);

  expect(await approve({ by: 'ops' })).toBe('The call is approved.');

  await fleet.wait(second.runId, { until: 'ended' });
  expect(pay.execute.mock.calls.map(([input]) => input)).toEqual([second.input]);
  expect((await fleet.get(first.runId)).pending).toHaveLength(1);
});

test("a run's Redrive is for the failure that its page showed", async () => {
  const fleet = await boardFleet();
  await fleet.run('fail', { id: 'r' });
  const redrive = await (await formsOf(fleet)).draw('/runs/r', 'redrive');

  expect(await redrive()).toBe('The run is redriven.');
  await fleet.wait('r');

  expect(await redrive()).toMatch(/^The run was not redriven again/);
  expect(await failures(fleet, 'r')).toBe(2);
});

test("a group's Redrive takes nothing that failed after the page was drawn, anew or again", async () => {
  const fleet = await boardFleet();
  for (const id of ['seen', 'taken']) await fleet.run('fail', { id });
  const redrive = await (await formsOf(fleet)).draw('/dead-letters', 'redrive');
  await fleet.deadLetters.remove({ ids: ['taken'] });
  await fleet.run('fail', { id: 'later' });

  expect(await redrive()).toBe('Redrove 1 dead letter.');
  await fleet.wait('seen');

  expect(await redrive()).toMatch(/^Nothing was redriven/);
  expect([await failures(fleet, 'seen'), await failures(fleet, 'later')]).toEqual([2, 1]);
});

test("a backlog's forms leave alone the failures and the rows that came after the page", async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => fail(400) });
  const start = async (...ids) => {
    await fleet.backlogs.start({
      name: 'm',
      agent: 'helper',
      idColumn: 'id',
      rows: ids.map((id) => ({ id })),
      maxUsd: 5,
    });
    await fleet.backlogs.wait('m');
  };
  await start('a');
  const { draw } = await formsOf(fleet);
  const [redrive, remove] = [await draw('/backlogs/m', 'redrive'), await draw('/backlogs/m', 'remove')];

  expect(await redrive()).toBe('Redrove 1 dead letter.');
  await fleet.backlogs.wait('m');
  const resume = vi.spyOn(fleet.backlogs, 'resume');
  expect(await redrive()).toMatch(/^Nothing was redriven/);
  expect(resume).not.toHaveBeenCalled();

  await start('a', 'b');
  expect(await remove()).toMatch(/^Nothing was changed/);
  expect(await (await draw('/backlogs/m', 'remove'))()).toBe('The backlog is removed.');
});
