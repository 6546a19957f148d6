import { ToolError } from 'stepherd';
import { callTool, callTools, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { seeded } from '../support/dice.ts';
import { resultsSent, spyTool } from '../support/fleet.ts';
import { never, play, playCall, throwing } from './setup.ts';

const MB = 1024 * 1024;
const NOTHING = 'The call succeeded and returned nothing.';
const text = (text) => ({ type: 'text', text });
const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'iVBORw0KGgo=' } };
const cycle = {};
cycle.self = cycle;
const trap = Object.defineProperty({}, 'field', { enumerable: true, get: throwing(new Error('hunter2')) });

/** One reply that calls a tool once for each of `executes`. */
function playEach(effect, executes, changes = {}) {
  const tool = spyTool('get', effect, ({ n }) => executes[n](), changes);
  return play([tool], [callTools(...executes.map((_, n) => ['get', { n }])), say('Done.')]);
}

test('whatever a tool returns is shown as well-formed content that is not empty', async () => {
  const cases = [
    [undefined, NOTHING],
    [null, NOTHING],
    ['', NOTHING],
    [' \n', NOTHING],
    [false, 'false'],
    [[], '[]'],
    [{ cents: 10n ** 20n }, '{"cents":"100000000000000000000"}'],
    [cycle, '{"self":"[Circular]"}'],
    ['a\ud800', 'a\ufffd'],
    [{ '\udc00': '\\ud800🐑' }, '{"\ufffd":"\\\\ud800🐑"}'],
    [new Map([['a', new Set([1])]]), '{"a":[1]}'],
    [{ error: new Error('hunter2') }, '{"error":"[Error]"}'],
    [
      [text('Look:'), picture],
      [text('Look:'), picture],
    ],
    [[text('')], '[{"type":"text","text":""}]'],
    [[{ type: 'tool_use' }], '[{"type":"tool_use"}]'],
  ];
  const { fleet, run } = await playEach(
    'once',
    cases.map(
      ([value]) =>
        () =>
          value,
    ),
  );

  expect(run).toMatchObject({ status: 'completed', toolErrors: 0 });
  expect(resultsSent(fleet.claude).map(({ content }) => content)).toEqual(cases.map(([, shown]) => shown));
});

test('whatever a tool throws, the model gets a general message and the record gets the rest', async () => {
  const system = Object.assign(new Error('hunter2'), { code: 'ENOENT' });
  const thrown = [system, new Error('hunter2', { cause: system }), { code: 'hunter2' }, 'hunter2', undefined, 1n];
  thrown.push(Symbol('hunter2'), Object.create(null), cycle, trap);
  const { run, calls, requests } = await playEach('read', thrown.map(throwing));

  expect(run).toMatchObject({ status: 'completed', toolErrors: thrown.length });
  const messages = thrown.map((_, n) => (n < 2 ? 'The tool failed (ENOENT).' : 'The tool failed.'));
  expect(calls.map(({ shown }) => JSON.parse(shown).message)).toEqual(messages);
  expect(calls[0].error.detail).toMatch(/hunter2\n\s+at /);
  expect(JSON.stringify(requests)).not.toMatch(/hunter2|results\.test/);
});

test.each([
  ['a result that will not serialise', () => trap, {}],
  ['a toModel that throws', () => 'paid', { toModel: throwing(new ToolError('no', 'hunter2')) }],
  ['a toModel that hangs', () => 'paid', { toModel: never, timeoutMs: 100 }],
])('%s does not make a write look failed', async (_name, execute, changes) => {
  const { call } = await playCall(spyTool('pay', 'once', execute, changes));

  expect(call).toMatchObject({ error: null, shown: expect.stringMatching(/^The call succeeded/) });
});

test('any value, returned or thrown, gives a valid next request', async () => {
  const below = seeded(81);
  const leaves = [
    undefined,
    null,
    '',
    ' ',
    '\0',
    '\ud83d',
    '\\ud83d',
    '🐑',
    '"}]}',
    Number.NaN,
    1n,
    Symbol('s'),
    never,
  ];
  leaves.push(cycle, trap, new Date(Number.NaN), Buffer.from('a'), new Error('e'), picture, text('a'), text('\udc00'));
  const any = (depth) => {
    const some = () => Array.from({ length: below(4) }, () => any(depth - 1));
    const keyed = () => some().map((value) => [['type', 'text', '__proto__', '\ud800', 'toString'][below(5)], value]);
    const makers = [
      () => leaves[below(leaves.length)],
      some,
      () => Object.fromEntries(keyed()),
      () => new Map(keyed()),
      () => [text(any(0))],
      () => new ToolError(String(below(9)), '\ud800', { fields: any(0), cause: any(0) }),
    ];
    return makers[depth > 0 ? below(makers.length) : 0]();
  };
  const executes = Array.from({ length: 400 }, () => any(3)).map((value) => (below(3) ? () => value : throwing(value)));
  const { fleet, run } = await playEach('read', executes);

  expect(run.status).toBe('completed');
  expect(resultsSent(fleet.claude).filter(({ content }) => content.length > 0)).toHaveLength(400);
});

test('a result is cut at 100,000 characters, never inside a pair, and kept whole in the record', async () => {
  const values = ['a'.repeat(100_000), '🐑'.repeat(50_001), `a${'🐑'.repeat(50_000)}`, [text('a'.repeat(100_001))]];
  const { calls, seen } = await playEach(
    'read',
    values.map((value) => () => value),
  );

  expect(seen[0]).toBe(values[0]);
  for (const shown of [seen[1], seen[2], seen[3][0].text]) {
    const offset = shown.lastIndexOf('\n[Cut: ');
    expect(shown.slice(offset)).toMatch(new RegExp(`read_result .* offset ${offset}\\.]$`));
    expect([Math.ceil(shown.length / 100) * 100, shown.isWellFormed()]).toEqual([100_000, true]);
  }
  expect(calls.map(({ result }) => result)).toEqual(values);
});

test('a step is cut at 400,000 characters, and its short results are spared', async () => {
  const { seen } = await playEach('read', [...new Array(6).fill(() => 'a'.repeat(90_000)), () => 'short']);

  expect(seen.join('').length).toBeLessThanOrEqual(400_000);
  expect(seen.join('').length).toBeGreaterThan(399_000);
  expect(seen.at(-1)).toBe('short');
});

test('errors count towards the same limits', async () => {
  const fields = new Array(100).fill('f'.repeat(5000));
  const errors = new Array(60).fill(throwing(new ToolError('bad', 'm'.repeat(20_000), { fields })));
  const { seen } = await playEach('read', [...errors, () => 'a'.repeat(90_000)]);

  expect(seen.join('').length).toBeLessThanOrEqual(400_000);
  expect(JSON.parse(seen[0])).toMatchObject({ code: 'bad', message: expect.stringMatching(/^mmm.*\[Cut/s) });
});

test('a result of 50 MB is stored cut at 16 MB, and marked', async () => {
  const { run, call } = await playCall(spyTool('get', 'read', () => 'a'.repeat(50 * MB)));

  expect(run.status).toBe('completed');
  expect(call.result.length).toBeLessThanOrEqual(16 * MB);
  expect(call.result.slice(-100)).toContain('[Cut: the result had 50 MB');
  expect(call.shown.length).toBeLessThanOrEqual(100_000);
});

test('logs name the run, step, tool and input, less secrets; neither they nor the model get the context', async () => {
  const lines = [];
  const log = (fields, message) => lines.push({ ...fields, message });
  const logger = { debug: log, info: log, warn: log, error: log };
  const pay = spyTool('pay', 'read', throwing(new Error('No route to postgres://app:hunter2@db')));
  const input = { charge: 'ch_1', card: { apiKey: 'hunter2' }, note: 'Bearer hunter2hunter2 sk-ant-hunter2hunter2' };
  const script = [callTool('pay', input), say('Done.')];
  const { run, requests } = await play([pay], script, { logger, context: { shop: 'harbour' } });

  const logged = { charge: 'ch_1', card: { apiKey: '[redacted]' }, note: 'Bearer [redacted] [redacted]' };
  expect(lines.find(({ step }) => step === 1)).toMatchObject({
    run: run.id,
    calls: [{ tool: 'pay', input: logged, error: 'tool_failed', detail: expect.stringContaining('No route') }],
  });
  expect(JSON.stringify(lines)).not.toMatch(/hunter2|harbour/);
  expect(JSON.stringify(requests)).not.toContain('harbour');
});
