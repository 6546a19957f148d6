import { userInfo } from 'node:os';
import { defineTool } from 'stepherd';
import { callTool, say } from 'stepherd/testing';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { expectError, MAIN, projectWith, toolFile } from './project.ts';

async function fleetWith(tool, script, agent = {}) {
  const pay = defineTool({ name: 'pay', description: 'Pays.', effect: 'once', input: z.object({}), ...tool });
  const fleet = await fleetOf({ agents: [agentWith([pay], agent)], script });
  const { cli } = await projectWith({ env: { REDIS_URL: fleet.redisUrl } });
  return { fleet, cli };
}

test('run prints the exact input, and an approve command that a shell takes and that finishes the run', async () => {
  const q = `${'x'.repeat(300)}\u202e\u200b\x1b[2J`;
  const { cli, launch } = await projectWith({
    script: [callTool('look', { q }), say('Done.')],
    files: { 'tools/look.ts': toolFile('() => 1, needsApproval: true') },
  });
  const { status, stderr } = await cli(['run', 'helper', 'Go', "--id=-it's $(echo 1)"]);
  expect(status).toBe(3);
  expect(stderr).toContain(`${'x'.repeat(300)}\\u202e\\u200b\\u001b[2J`);

  const script = `stepherd() { "$NODE" "$MAIN" "$@"; }\n${/stepherd approve .*/.exec(stderr)[0]}`;
  const approved = await launch('sh', ['-ec', script], { env: { NODE: process.execPath, MAIN } }).ended;
  expect(approved).toMatchObject({ status: 0, stdout: 'Done.\n' });
  expect(approved.stderr).toContain(`approved by ${userInfo().username} at`);
});

test('show tells of the opening, a denial, follow-ups and what is pending, and cancel ends the run', async () => {
  const script = [callTool('pay', {}), callTool('pay', {})];
  const { fleet, cli } = await fleetWith({ needsApproval: true, execute: () => 1 }, script, {
    prepare: () => 'Case 7',
  });
  const { id, pending } = await fleet.run('Pay');
  expect(await cli(['send', id], { input: 'Hurry\n' })).toMatchObject({ status: 0 });
  expect(await cli(['deny', id, pending[0].callId, '--by', 'ops', '--reason', 'Too much'])).toMatchObject({
    status: 0,
  });
  await fleet.wait(id);
  await fleet.send(id, 'Well?');

  expect((await cli(['show', id])).stdout).toMatch(
    /Opening +Case 7.*denied by ops at \S+Z: Too much.*Follow-up +Hurry.*Unread +1 follow-up.*stepherd approve/s,
  );
  expectError(await cli(['approve', id, pending[0].callId]), /decided otherwise/);
  const cancelled = await cli(['cancel', id, '--by', 'ops', '--reason', 'Stale', '--json']);
  expect(JSON.parse(cancelled.stdout)).toMatchObject({ status: 'cancelled', message: 'Cancelled by ops: Stale' });
});

test('resolve settles one call or all of a tool, and --happened false runs the call again', async () => {
  let attempts = 0;
  const execute = () => Promise.reject(new Error(`hang-up ${++attempts}`));
  const { fleet, cli } = await fleetWith({ execute }, [callTool('pay', {}), say('Done.')]);
  const { id, pending } = await fleet.run('Pay');

  expect(await cli(['resolve', id, pending[0].callId, '--happened', 'false', '--wait'])).toMatchObject({ status: 3 });
  expect(attempts).toBe(2);
  expect((await cli(['show', id])).stdout).toMatch(/doubt +.*hang-up.*resolved as not happened/s);
  const all = await cli(['resolve', '--tool', 'pay', '--happened', '--result', '{"id":7}']);
  expect(all.stdout).toMatch(/^Resolved 1 call:/);
  await fleet.wait(id);
  expect(await fleet.calls(id)).toMatchObject([{ result: { id: 7 } }]);
});

test('a bulk resolve counts the calls at another attempt that it left alone, and warns of them', async () => {
  const execute = vi.fn(() => Promise.reject(new Error('hang-up')));
  const { fleet, cli } = await fleetWith({ execute }, [callTool('pay', {}), say('Done.')]);
  const retried = await fleet.run('Pay one');
  await fleet.resolve(retried.id, retried.pending[0].callId, { happened: false });
  await fleet.wait(retried.id);
  const fresh = await fleet.run('Pay another');

  const dryRun = (options) => fleet.resolveAll({ tool: 'pay', dryRun: true, ...options });
  expect(await dryRun({ happened: false })).toMatchObject({ calls: [{ id: fresh.id }], passedOver: 1 });
  expect(await dryRun({ happened: false, attempt: 2 })).toMatchObject({ calls: [{ id: retried.id }], passedOver: 1 });
  expect(await dryRun({ happened: true })).toMatchObject({ count: 2, passedOver: 0 });

  const resolve = (answer) => cli(['resolve', '--tool', 'pay', '--dry-run', answer]);
  expect((await resolve('--not-happened')).stderr).toMatch(/another attempt: 1\..*--attempt/);
  expect((await resolve('--happened')).stderr).not.toContain('another attempt');
});

test('a JSON goal that --max-usd stops is redriven with more, and its answer is printed as JSON', async () => {
  const typed = { input: z.object({ n: z.int() }), output: z.object({ ok: z.boolean() }) };
  const { cli } = await fleetWith({ execute: () => 1 }, [say('{"ok":true}')], typed);
  const limits = ['--max-usd', '0.000001', '--timeout', '5m'];
  const stopped = await cli(['run', 'helper', '--goal-json', '{"n":1}', '--id', 'one', ...limits]);
  expect(stopped).toMatchObject({ status: 2, stderr: expect.stringContaining('failed (max_usd)') });

  await cli(['dlq', 'redrive', 'one', '--max-usd', '1']);
  expect(JSON.parse((await cli(['wait', 'one'])).stdout)).toEqual({ ok: true });
});

test('a printed "it did not happen" that is pasted twice runs the write once more, and no more', async () => {
  const execute = vi.fn(() => Promise.reject(new Error('The connection was reset')));
  const { fleet, cli } = await fleetWith({ execute }, [callTool('pay', {}), say('Done.')]);
  const { id } = await fleet.run('Pay');
  const { stdout } = await cli(['show', id]);
  const pasted = /stepherd (resolve .* --not-happened)/.exec(stdout)[1].split(' ');

  const again = await cli([...pasted, '--wait']);
  expect(again).toMatchObject({ status: 3, stderr: expect.stringContaining('--attempt 2 --not-happened') });
  await cli([...pasted, '--wait']);

  expect(pasted.slice(-3)).toEqual(['--attempt', '1', '--not-happened']);
  expect(execute).toHaveBeenCalledTimes(2);
});

test('a message that is sent twice under one id is answered once', async () => {
  const { fleet, cli } = await fleetWith({ execute: () => 1 }, () => say('Done.'));
  const { id } = await fleet.run('Hello');
  const send = (text) => cli(['send', id, text, '--message-id', 'mail-7', '--wait']);

  expect([await send('And then?'), await send('And then?')]).toMatchObject([{ status: 0 }, { status: 0 }]);
  expectError(await send('Something else'), /another text/);
  expect(fleet.claude.requests).toHaveLength(2);
});

test('a 64-bit integer in a goal, a context or a result keeps its digits', async () => {
  const execute = vi.fn(() => Promise.reject(new Error('The connection was reset')));
  const { fleet, cli } = await fleetWith({ execute }, [callTool('pay', {}), say('Done.')]);
  const json = '{"id":9007199254740993}';
  const whole = { id: '9007199254740993' };
  await cli(['run', 'helper', '--goal-json', '--context', json, '--id', 'a'], { input: json });
  await cli(['resolve', '--tool', 'pay', '--happened', '--result', json]);

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
  expect(JSON.stringify(fleet.claude.requests[0].body.messages)).toContain(whole.id);
  expect(execute.mock.calls[0][1].context).toEqual(whole);
  expect(await fleet.calls('a')).toMatchObject([{ result: whole }]);
});
