import { setImmediate as nextTick } from 'node:timers/promises';
import { ToolError } from 'stepherd';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, fleetOf, gate, resultsSent, spyTool } from '../support/fleet.ts';
import { never, play, playCall, throwing } from './setup.ts';

const boom = throwing(new Error('boom'));
const busy = throwing(new ToolError('busy', 'Try later.', { retryable: true }));
const keysOf = (tool) => tool.execute.mock.calls.map(([, ctx]) => ctx.idempotencyKey);
const inTurn =
  (...attempts) =>
  (input) =>
    attempts.shift()(input);

describe('checks', () => {
  test('run in order, and each sees the parsed input, the context and the earlier calls', async () => {
    const order = [];
    const note = (name, value) => () => order.push(name) && value;
    let given;
    const authorize = (input, { context, calls }) => {
      given = { input, context, calls };
      return note('authorize', true)();
    };
    const pay = spyTool('pay', 'keyed', note('execute', 'paid'), {
      input: z.object({ cents: z.int().default(5) }).refine(note('input', true)),
      authorize,
      key: note('key', 'ch_1'),
      toModel: note('toModel', 'shown'),
    });
    const script = [callTool('look'), callTools(['look', { n: 2 }], ['pay']), say('Done.')];
    const { calls } = await play([spyTool('look', 'read'), pay], script, { context: { role: 'support' } });

    expect(order).toEqual(['input', 'authorize', 'key', 'execute', 'toModel']);
    expect(given).toMatchObject({
      input: { cents: 5 },
      context: { role: 'support' },
      calls: [{ result: 'ok' }, { result: 'ok', input: { n: 2 } }],
    });
    expect(calls[2]).toMatchObject({ result: 'paid', shown: 'shown' });
  });

  test('that refuse, throw or hang never let a call through', async () => {
    const cases = [
      ['invalid_input', { input: z.object({ cents: z.int() }), authorize: boom }],
      ['unauthorized', { authorize: async () => false, key: boom }],
      ['unauthorized', { authorize: () => 'yes' }],
      ['tool_failed', { input: z.object({}).refine(boom) }],
      ['tool_failed', { authorize: boom }],
      ['tool_failed', { key: boom }],
      ['tool_failed', { key: () => undefined }],
      ['timeout', { input: z.object({}).refine(never), timeoutMs: 20 }],
      ['timeout', { authorize: never, timeoutMs: 20 }],
      ['timeout', { key: never, timeoutMs: 20 }],
    ];
    const tools = cases.map(([, changes], index) => spyTool(`pay${index}`, 'once', undefined, changes));
    const { fleet, run } = await play(tools, [callTools(...tools.map(({ name }) => [name]), ['other']), say('Done.')]);

    const errors = resultsSent(fleet.claude).map(({ content, is_error }) => is_error && JSON.parse(content));
    expect(errors.map(({ code }) => code)).toEqual([...cases.map(([code]) => code), 'unknown_tool']);
    expect(errors[0]).toEqual({
      code: 'invalid_input',
      message: expect.any(String),
      retryable: false,
      fields: ['cents'],
    });
    for (const { execute } of tools) expect(execute).not.toHaveBeenCalled();
    expect(run).toMatchObject({ status: 'completed', toolErrors: cases.length + 1 });
  });
});

test('neighbouring reads run together, and any other call alone, in order', async () => {
  const events = [];
  const second = gate();
  const work = async ({ n }) => {
    events.push(`+${n}`);
    if (n === 2) second.open();
    await (n === 1 ? second.opened.then(() => nextTick()).then(() => nextTick()) : nextTick());
    events.push(`-${n}`);
    return n;
  };
  const effects = ['read', 'read', 'idempotent', 'idempotent', 'keyed', 'once', 'read'];
  const tools = [...new Set(effects)].map((effect) => spyTool(effect, effect, work));
  const { seen } = await play(tools, [callTools(...effects.map((name, n) => [name, { n: n + 1 }])), say('Done.')]);

  expect(events.join(' ')).toBe('+1 +2 -2 -1 +3 -3 +4 -4 +5 -5 +6 -6 +7 -7');
  expect(seen.join('')).toBe('1234567');
});

describe.each([
  ['read', 2, 1, 'completed'],
  ['idempotent', 2, 1, 'completed'],
  ['keyed', 1, 3, 'waiting'],
  ['once', 1, 1, 'waiting'],
])('a call whose effect is %s', (effect, runsWhenAskedTwice, attempts, status) => {
  test(`runs ${runsWhenAskedTwice} time(s) when asked for twice`, async () => {
    const tool = spyTool('pay', effect, () => 'paid');
    const { seen } = await play(
      [tool],
      [callTool('pay', { a: 1, b: 2 }), callTool('pay', { b: 2, a: 1 }), say('Done.')],
    );

    expect(tool.execute).toHaveBeenCalledTimes(runsWhenAskedTwice);
    expect(seen[1]).toMatch(runsWhenAskedTwice === 2 ? /^paid$/ : /^paid.*already done/s);
  });

  test.each([
    ['timeout', never],
    ['tool_failed', boom],
  ])(`is tried ${attempts} time(s) on %s, and leaves its run ${status}`, async (code, execute) => {
    const tool = spyTool('pay', effect, execute, { timeoutMs: 50 });
    const { run, call } = await playCall(tool, { cents: 5 });

    expect(run.status).toBe(status);
    expect(keysOf(tool)).toEqual(new Array(attempts).fill(keysOf(tool)[0]));
    expect(tool.execute.mock.calls[0][1].signal.aborted).toBe(code === 'timeout');
    const pending = [{ callId: call.callId, tool: 'pay', input: { cents: 5 }, reason: 'outcome_unknown', attempt: 1 }];
    expect(run.pending).toEqual(status === 'waiting' ? pending : []);
    expect(call.error?.code).toBe(status === 'waiting' ? undefined : code);
  });

  test('passes on a ToolError, which means that it may be asked for again', async () => {
    const error = new ToolError('bad_currency', 'Use EUR.', { fields: ['currency'] });
    const tool = spyTool(
      'pay',
      effect,
      inTurn(throwing(error), () => 'paid'),
    );
    const { seen } = await play([tool], [callTool('pay'), callTool('pay'), say('Done.')]);

    expect(seen).toEqual([
      '{"code":"bad_currency","message":"Use EUR.","retryable":false,"fields":["currency"]}',
      'paid',
    ]);
  });

  test('is retried after a retryable ToolError, with the input that the model gave', async () => {
    const execute = (input) => {
      input.lines[0].amount *= 100;
      return tool.execute.mock.calls.length === 1 ? busy() : input.lines[0].amount;
    };
    const tool = spyTool('pay', effect, execute);

    expect((await playCall(tool, { lines: [{ amount: 5 }] })).call).toMatchObject({ result: 500, error: null });
  });
});

test.each(['read', 'once'])(
  'a retryable ToolError of a %s call reaches the model after three tries',
  async (effect) => {
    const tool = spyTool('pay', effect, busy);

    expect((await playCall(tool)).call.error).toMatchObject({ code: 'busy', retryable: true });
    expect(tool.execute).toHaveBeenCalledTimes(3);
  },
);

test.each([
  ['a result settles', [boom, () => 'paid'], { status: 'completed', toolErrors: 0 }],
  ['"try later" does not settle', [boom, busy, busy], { status: 'waiting', reason: 'outcome_unknown' }],
])('%s a keyed call that is in doubt', async (_name, attempts, expected) => {
  expect((await playCall(spyTool('pay', 'keyed', inTurn(...attempts)))).run).toMatchObject(expected);
});

test('a write that succeeds after its timeout wakes its run with the result', async () => {
  const late = gate();
  const pay = spyTool('pay', 'once', () => late.opened, { timeoutMs: 50 });
  const { fleet, run } = await playCall(pay);
  expect(run.reason).toBe('outcome_unknown');

  late.open('paid');

  expect(await fleet.wait(run.id, { until: 'ended' })).toMatchObject({ status: 'completed', pending: [] });
  expect(resultsSent(fleet.claude)).toMatchObject([{ content: 'paid' }]);
  expect(pay.execute).toHaveBeenCalledOnce();
});

describe('keys', () => {
  const ownKey = { key: ({ charge }) => charge };
  const script = ({ goal }) => [callTool('pay', { charge: 'ch_1', note: goal }), say('Done.')];

  test('differ between runs, and survive a restart', async () => {
    const pay = spyTool('pay', 'keyed');
    const { fleet, run } = await play([pay], [callTool('pay'), fail(400)]);
    fleet.claude.script([callTool('pay'), say('Done.')]);
    await fleet.redrive(run.id, { restart: true });
    expect((await fleet.wait(run.id)).status).toBe('completed');
    expect(pay.execute).toHaveBeenCalledOnce();

    await fleet.run('Help me');
    expect(new Set(keysOf(pay)).size).toBe(2);
  });

  test("a tool's own spans runs, and the model is told the first input", async () => {
    const pay = spyTool('pay', 'once', () => 'paid', ownKey);
    const fleet = await fleetOf({ agents: [agentWith([pay])], script });
    await fleet.run('first');

    const [call] = await fleet.calls((await fleet.run('second')).id);

    expect(call).toMatchObject({ replayed: true, result: 'paid', shown: expect.stringContaining('"note":"first"') });
    expect(pay.execute).toHaveBeenCalledOnce();
  });

  test.each([
    ['takes its result', () => 'first', 'first', 1],
    ['runs if nothing happened', throwing(new ToolError('declined', 'No.')), 'second', 2],
  ])('a run that meets one in flight waits, and %s', async (_name, finish, result, times) => {
    const held = gate();
    const pay = spyTool(
      'pay',
      'once',
      inTurn(
        () => held.opened.then(finish),
        () => 'second',
      ),
      ownKey,
    );
    const fleet = await fleetOf({ agents: [agentWith([pay])], script, workers: 2 });
    const first = fleet.run('first');
    await expect.poll(() => pay.execute).toHaveBeenCalled();
    const { id } = await fleet.enqueue({ agent: 'helper', goal: 'second' });
    await expect.poll(() => fleet.get(id)).toMatchObject({ status: 'waiting', reason: 'key_in_use' });

    held.open();
    await Promise.all([first, fleet.wait(id)]);

    expect(await fleet.calls(id)).toMatchObject([{ result }]);
    expect(pay.execute).toHaveBeenCalledTimes(times);
  });
});

test('a copy of ctx, as a tool that wraps another makes, keeps the key, the signal and the calls', async () => {
  let copy;
  const pay = spyTool('pay', 'keyed', (_input, ctx) => {
    copy = { ...ctx };
    return ctx.idempotencyKey;
  });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script: [callTool('pay'), say('Done.')] });
  const [{ result }] = await fleet.calls((await fleet.run('Pay')).id);

  expect(copy).toMatchObject({ idempotencyKey: result, signal: expect.any(AbortSignal), calls: [] });
});
