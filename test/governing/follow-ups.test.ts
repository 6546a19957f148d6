import { callTool, callTools, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { gate, spyTool } from '../support/fleet.ts';
import { boom, called, codesOf, DONE, ended, heard, inputsOf, refusedAs, scene, start } from './scenes.ts';

test('a follow-up continues an ended run, with its counts reset', async () => {
  const fleet = await scene([], [say('One.'), say('Two.')], { maxSteps: 1 });
  const { id } = await fleet.run('Go');
  await refusedAs(fleet.send(id, ' '), 'invalid');
  await refusedAs(fleet.send('nobody', 'More'), 'not_found');
  await fleet.send(id, 'More');
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed', output: 'Two.', steps: 2, unread: 0 });
  expect(heard(fleet)).toEqual(['Go', 'More']);
});

test('a follow-up closes unanswered calls, and runs none of them', async () => {
  const [pay, mail] = [spyTool('pay', 'once', boom), spyTool('mail', 'once')];
  const fleet = await scene([pay, mail], [callTools(['pay'], ['mail']), DONE]);
  const { id } = await fleet.run('Go');
  await fleet.cancel(id);
  await fleet.send(id, 'More');
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
  expect(await codesOf(fleet, id)).toEqual(['outcome_unknown', 'cancelled']);
  expect(heard(fleet)).toEqual(['Go', 'tool_result', 'tool_result', 'More']);
  expect([pay, mail].map(inputsOf)).toEqual([[{}], []]);
});

test('messages to a live or waiting run come after the results, in order', async () => {
  const looked = gate();
  const [look, pay] = [
    spyTool('look', 'read', () => looked.opened),
    spyTool('pay', 'once', undefined, { needsApproval: true }),
  ];
  const fleet = await scene([look, pay], [callTools(['look'], ['pay']), DONE]);
  const id = await start(fleet);
  await called(look);
  await fleet.send(id, 'First');
  looked.open('ok');
  const { pending } = await fleet.wait(id);
  expect(await fleet.send(id, 'Second')).toMatchObject({ reason: 'approval', unread: 2 });
  await fleet.approve(id, pending[0].callId);
  await ended(fleet, id);
  expect(heard(fleet)).toEqual(['Go', 'tool_result', 'tool_result', 'First', 'Second']);
});

test("a message that races the run's end is answered", async () => {
  const fleet = await scene([], async ({ step }) => {
    if (step === 1) await fleet.send('r', 'Wait');
    return say(`Answer ${step}`);
  });
  expect(await fleet.run('Go', { id: 'r' })).toMatchObject({ output: 'Answer 2', unread: 0 });
  expect(heard(fleet)).toEqual(['Go', 'Wait']);
});

test('a follow-up takes a run out of the dead letters', async () => {
  const fleet = await scene([spyTool('look', 'read')], [callTool('look'), DONE], { maxSteps: 1 });
  const { id, reason } = await fleet.run('Go');
  expect(reason).toBe('max_steps');
  await fleet.send(id, 'Go on');
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed', unresolved: null });
  expect((await fleet.deadLetters.list()).items).toEqual([]);
});
