import { ToolError } from 'stepherd';
import { callTool, callTools, rateLimited, say } from 'stepherd/testing';
import { expect, test, vi } from 'vitest';
import { fleetOf, spyTool } from '../support/fleet.ts';
import { boom, codesOf, DONE, ended, heard, inputsOf, never, scene } from './scenes.ts';

const deny = () => {
  throw new ToolError('unknown_customer', 'Nobody has that id.');
};

test('prepare runs once, and gives the opening message', async () => {
  const prepare = vi.fn((goal, { context }) => `${context.customer} says: ${goal}`);
  const fleet = await scene([], [rateLimited(0), DONE, DONE], { prepare });
  const { id } = await fleet.run('Help', { context: { customer: 'cus_1' } });
  await fleet.send(id, 'More');
  await ended(fleet, id);
  expect(heard(fleet)).toEqual(['cus_1 says: Help', 'More']);
  expect(prepare).toHaveBeenCalledOnce();
});

test('a prepare that fails stops the run before the model, and no follow-up gets round it', async () => {
  const hooks = { deny, boom, never };
  const fleet = await scene([], [DONE], { prepare: (goal) => hooks[goal](), hookTimeoutMs: 100 });
  for (const id of Object.keys(hooks))
    expect(await fleet.run(id, { id })).toMatchObject({ status: 'failed', reason: 'prepare_failed' });
  await fleet.send('deny', 'Please');
  expect(await ended(fleet, 'deny')).toMatchObject({ message: 'unknown_customer: Nobody has that id.' });
  expect(fleet.claude.requests).toEqual([]);
});

test('an ending tool completes the run once it succeeds, and nothing runs after it', async () => {
  const close = spyTool('close', 'once', ({ ok }) => (ok ? { closed: true } : deny()), { ends: true });
  const mail = spyTool('mail', 'once');
  const fleet = await scene([close, mail], [callTool('close'), callTools(['close', { ok: true }], ['mail']), DONE]);
  const run = await fleet.run('Go');
  expect(run).toMatchObject({ status: 'completed', reason: 'ending_tool', output: { closed: true } });
  expect(fleet.claude.requests).toHaveLength(2);

  await fleet.send(run.id, 'More');
  expect(await ended(fleet, run.id)).toMatchObject({ output: 'Done.' });
  expect(inputsOf(mail)).toEqual([]);
});

test('escalate ends the run with its two texts', async () => {
  const script = [
    callTool('escalate', { reason: ' ' }),
    callTool('escalate', { reason: 'No receipt.', unresolved: 'The refund.' }),
  ];
  const fleet = await scene([], script, { escalate: true });
  expect(await fleet.run('Go')).toMatchObject({
    status: 'escalated',
    reason: 'escalation',
    message: 'No receipt.',
    unresolved: 'The refund.',
    output: null,
  });
  expect((await fleet.deadLetters.list()).items).toEqual([]);
});

test('escalate works in an agent that another copy of the package defined', async () => {
  vi.resetModules();
  const { defineAgent } = await import('../../src/agent/agent.ts');
  const agents = [defineAgent({ name: 'helper', model: 'claude-opus-5-6', escalate: true })];
  const fleet = await fleetOf({ agents, script: [callTool('escalate', { reason: 'Unsure.', unresolved: 'All.' })] });
  expect(await fleet.run('Go')).toMatchObject({ status: 'escalated' });
});

test('verify corrects the model, and its third rejection fails the run', async () => {
  const verify = (output) => (output === 'Right.' ? undefined : 'Cite the order.');
  const fleet = await scene([], ({ goal, step }) => say(goal === 'mends' && step === 3 ? 'Right.' : 'Wrong.'), {
    verify,
  });
  expect(await fleet.run('mends')).toMatchObject({ status: 'completed', output: 'Right.' });
  expect(heard(fleet)).toEqual(['mends', 'Cite the order.', 'Cite the order.']);
  expect(await fleet.run('stubborn')).toMatchObject({ status: 'failed', reason: 'unverified', steps: 3, output: null });
});

test('a verify that throws, hangs or says false accepts nothing', async () => {
  const hooks = { boom, never, no: () => false };
  const fleet = await scene([], ({ goal }) => say(goal), { verify: (output) => hooks[output](), hookTimeoutMs: 100 });
  const runs = await Promise.all(Object.keys(hooks).map((goal) => fleet.run(goal)));
  expect(runs.map(({ reason }) => reason)).toEqual(['verify_failed', 'verify_failed', 'unverified']);
});

test('until the chosen tool is called, other calls and answers are corrected, and the third miss fails', async () => {
  const [check, pay] = [spyTool('check', 'read'), spyTool('pay', 'once')];
  const script = ({ goal }) => [
    callTool('pay'),
    DONE,
    goal === 'mends' ? callTools(['check'], ['pay']) : callTool('pay'),
    DONE,
  ];
  const fleet = await scene([check, pay], script, { toolChoice: { tool: 'check' } });
  expect(await fleet.run('stubborn')).toMatchObject({ status: 'failed', reason: 'tool_not_called', steps: 3 });
  expect(inputsOf(pay)).toEqual([]);
  const run = await fleet.run('mends');
  expect(run.status).toBe('completed');
  expect(await codesOf(fleet, run.id)).toEqual(['tool_not_called', undefined, undefined]);
});

test('a chosen tool whose call was closed without running is still owed', async () => {
  const [check, pay] = [spyTool('check', 'read', undefined, { needsApproval: true }), spyTool('pay', 'once')];
  const fleet = await scene([check, pay], [callTool('check'), callTool('pay'), DONE, DONE], {
    toolChoice: { tool: 'check' },
  });
  const { id } = await fleet.run('Go');
  await fleet.cancel(id);
  await fleet.send(id, 'Just pay');
  expect(await ended(fleet, id)).toMatchObject({ reason: 'tool_not_called' });
  expect(inputsOf(pay)).toEqual([]);
});

test("toolChoice 'none' is sent to the API", async () => {
  const fleet = await scene([spyTool('pay', 'once')], [DONE], { toolChoice: 'none' });
  await fleet.run('Go');
  expect(fleet.claude.requests[0].body.tool_choice).toEqual({ type: 'none' });
});
