import { ToolError } from 'stepherd';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { watchForRepeats } from '../../src/loop/calls/repeat-policy.ts';
import { seeded } from '../support/dice.ts';
import { spyTool } from '../support/fleet.ts';
import { play } from './setup.ts';

const twelveCalls = ({ step, lastTurn }) => (lastTurn || step > 12 ? say('Over.') : callTool('send'));

test.each([
  ['results', () => ({ sent: true, id: crypto.randomUUID(), at: new Date() })],
  ['blocks', () => [{ type: 'text', text: `Sent as ${crypto.randomUUID()}` }]],
  ['errors', () => Promise.reject(new ToolError('refused', `Refused (request ${crypto.randomUUID()})`))],
])(
  'a loop whose %s differ only in ids and times is warned of, and stopped at the tenth call',
  async (_name, execute) => {
    const send = spyTool('send', 'idempotent', execute);
    const { run, calls } = await play([send], twelveCalls);

    expect(run).toMatchObject({ reason: 'repeated_calls', message: expect.stringContaining('ids and times') });
    expect(calls.map(({ repeat }) => repeat)).toEqual([...Array(7).fill(null), 8, 9, 10]);
    expect(JSON.stringify(calls[7].shown)).toContain('Warning');
    expect(send.execute).toHaveBeenCalledTimes(8);
  },
);

test('a tool that polls may give a fresh id for ever', async () => {
  const { run } = await play([spyTool('send', 'read', () => crypto.randomUUID(), { polls: true })], twelveCalls);

  expect(run).toMatchObject({ status: 'completed', toolErrors: 0 });
});

/** A character for each step until the run is stopped: answered, warned or refused. */
function story(resultAt, counts = {}, period = 1) {
  let told = '';
  for (let step = 0; step < 12 * period && !counts.stopping; step += 1) {
    const use = { name: 'look', input: { n: step % period } };
    const { refusal, count } = watchForRepeats([use], { counts }, false);
    const [{ outcome }] = count([{ use, outcome: refusal ? { error: refusal } : { shown: resultAt(step) } }]);
    told += refusal ? 'R' : outcome.remark ? 'W' : '.';
  }
  return told;
}

const below = seeded(11);
const draw = (alphabet, length) => Array.from({ length }, () => alphabet[below(alphabet.length)]).join('');
const hex = (length) => draw('0123456789abcdef', length);
const uuid = () => [8, 4, 4, 4, 12].map(hex).join('-');
const BASE_62 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
// The clock passes the end of a year.
const clock = (step) => new Date(Date.UTC(2030, 11, 31, 23, 59, 50) + step * 1700);

const NOISE = [
  () => ['ref', uuid()],
  () => ['ref', uuid().toUpperCase()],
  () => ['ref', `a${hex(31)}`],
  () => ['ref', `01J${draw('0123456789ABCDEFGHJKMNPQRSTVWXYZ', 23)}`],
  () => ['ref', `req_${draw(BASE_62, 24)}`],
  () => ['receipt', `ch_3N${draw(BASE_62, 22)}`],
  () => ['messageId', `4k${draw(BASE_62, 8)}`],
  () => ['x-request-id', draw(BASE_62, 12)],
  (step) => ['requestId', 1000 + step],
  (step) => ['seen', clock(step).toISOString()],
  (step) => ['seen', clock(step).toUTCString()],
  (step) => ['seen', clock(step).toString()],
  (step) => ['seen', clock(step).toLocaleString('en-US', { timeZone: 'UTC' })],
  (step) => ['seen', Date.now() + step],
  (step) => ['createdAt', clock(step).getTime()],
  (step) => ['ts', clock(step).getTime() / 1000],
  (step) => ['took_ms', 20 + step],
];

const NEWS = [
  (step) => ['count', step],
  (step) => ['id', 9_000_000 + step],
  (step) => ['id', `INV-2030-${1000 + step}`],
  (step) => ['id', `900719925474099${1000 + step}`],
  (step) => ['balance', Math.floor(Date.now() / 1000) - step * 4900],
  (step) => ['left', 1_000_000_000 + step],
  (step) => ['left', `$${step}.50`],
  (step) => ['done', `${step}%`],
  (step) => ['progress', `00:01:${10 + step}`],
  (step) => ['free', `2030-03-${10 + step}`],
  (step) => ['state', `stage_${'x'.repeat(step + 1)}`],
  (step) => ['cursor', clock(step).toISOString()],
  () => ['next_cursor', uuid()],
  () => ['nextPageToken', hex(32)],
  () => ['next', `https://shop.example/orders?after=${uuid()}`],
  () => ['sha', hex(40)],
];

const FORMS = [
  (fields) => JSON.stringify(fields.map(([name, value]) => ({ [name]: value }))),
  (fields) => JSON.stringify({ body: JSON.stringify(fields.map(([name, value]) => ({ [name]: value }))) }),
  (fields) => fields.map(([name, value]) => `${name}: ${value}`).join('\n'),
  (fields) => JSON.stringify({ log: fields.map(([name, value]) => `${name}=${value}`).join('\n') }),
];

test('any mix of fresh ids and times is a loop, and is none once anything else changes beside them', () => {
  const pick = (list) => list[below(list.length)];
  for (let trial = 0; trial < 400; trial += 1) {
    const [form, period] = [pick(FORMS), 1 + below(2)];
    const noise = Array.from({ length: 1 + below(3) }, () => pick(NOISE));
    const news = noise.toSpliced(below(noise.length + 1), 0, pick(NEWS));
    const resultOf = (fields) => (step) => form(fields.map((field) => field(step)));

    const stopped = `${'.'.repeat(7 * period)}${'W'.repeat(period)}${'R'.repeat(period + 1)}`;
    expect(story(resultOf(noise), {}, period), resultOf(noise)(0)).toBe(stopped);
    expect(story(resultOf(news), {}, period), resultOf(news)(0)).toBe('.'.repeat(12 * period));
  }
});

test.each(['Nothing new.', 'Nothing since 2030-01-31T09:00:00Z.'])(
  'an exact repeat of "%s" is counted on from prints that hold no hash without noise',
  (result) => {
    const use = { name: 'look', input: { n: 0 } };
    const counts = {};
    watchForRepeats([use], { counts }, false).count([{ use, outcome: { shown: result } }]);
    const older = counts.prints[0];

    expect(older).toHaveLength(22);
    expect(story(() => result)).toBe('..WRR');
    expect(story(() => result, { prints: [older, older] })).toBe('WRR');
  },
);
