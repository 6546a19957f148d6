import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';

const open = (workers = 0) => fleetOf({ agents: [agentWith()], script: [say('Done.')], workers });
const nested = (levels) => (levels === 0 ? 1 : [nested(levels - 1)]);

test('the same id with the same goal, in any key order, is one run, and with anything else a conflict', async () => {
  const fleet = await open();
  const first = { id: 'a', agent: 'helper', goal: { x: 1, y: { p: 1, q: [1, 2] } }, context: { shop: 's', role: 'r' } };
  const same = { ...first, goal: { y: { q: [1, 2], p: 1 }, x: 1 }, context: { role: 'r', shop: 's' } };
  const results = await Promise.all([first, same, first].map((goal) => fleet.enqueue(goal)));
  expect(results.map(({ created }) => created)).toEqual([true, false, false]);

  const goals = [{ goal: { x: 1, y: { p: 1, q: [2, 1] } } }, { goal: JSON.stringify(first.goal) }];
  for (const change of [{ agent: 'other' }, { context: {} }, ...goals]) {
    await expect(fleet.enqueue({ ...first, ...change })).rejects.toMatchObject({ code: 'conflict', fields: ['id'] });
  }
  expect(await fleet.store.queue('helper').count()).toBe(1);
});

test('any text of 1 to 256 characters is an id, but for "." and ".."', async () => {
  const fleet = await open(1);
  const ids = ['12', '0:a', 'a:b', 'active', 'meta', '*', '{x}|y', ' ', 'a\n\0"\\', '__proto__', '🐑'.repeat(256)];
  for (const id of ids) expect(await fleet.run('Hi', { id })).toMatchObject({ id, status: 'completed' });
  expect((await fleet.list()).items.map(({ id }) => id)).toEqual(ids.toReversed());
  for (const id of ['', '.', '..', 'x'.repeat(257), '\ud800', 12]) {
    await expect(fleet.run('Hi', { id })).rejects.toMatchObject({ code: 'invalid', fields: ['id'] });
  }
});

test('a goal or context is taken up to its limit, and refused past it', async () => {
  const fleet = await open();
  const enqueue = (fields) => fleet.enqueue({ agent: 'helper', goal: 'Hi', ...fields });
  const cycle = {};
  cycle.self = cycle;
  await enqueue({ goal: 'x'.repeat(10 * 2 ** 20), context: { a: 'x'.repeat(256 * 1024 - 8) } });
  await enqueue({ goal: nested(100) });

  for (const goal of ['é'.repeat(5 * 2 ** 20 + 1), ['x'.repeat(10 * 2 ** 20)], nested(101), cycle]) {
    await expect(enqueue({ goal })).rejects.toMatchObject({ code: 'too_large', fields: ['goal'] });
  }
  await expect(enqueue({ context: { a: 'x'.repeat(256 * 1024) } })).rejects.toMatchObject({ code: 'too_large' });
  for (const fields of [{ goal: ' ' }, { goal: null }, { context: [] }, { agent: 'a:b' }, { contxt: {} }]) {
    await expect(enqueue(fields)).rejects.toMatchObject({ code: 'invalid' });
  }
  expect((await fleet.list()).items).toHaveLength(2);
});

test('a value that JSON would lose or change is refused, by its place', async () => {
  const fleet = await open();
  const objects = [new Map([[1, 2]]), new Set([1]), new Error('x'), /x/, Promise.resolve(), new Date(Number.NaN)];
  for (const value of [...objects, Number.NaN, 1 / 0, () => {}, Symbol('x'), [undefined]]) {
    const refusal = (field) => ({ code: 'invalid', fields: [field], message: expect.stringContaining('order.lines') });
    const holder = { order: { lines: value } };
    await expect(fleet.enqueue({ agent: 'helper', goal: holder })).rejects.toMatchObject(refusal('goal'));
    await expect(fleet.enqueue({ agent: 'helper', goal: 'Hi', context: holder })).rejects.toMatchObject(
      refusal('context'),
    );
    await expect(fleet.enqueue({ agent: 'helper', goal: value })).rejects.toMatchObject({ code: 'invalid' });
  }
  expect((await fleet.list()).items).toEqual([]);
});

test('a date is stored as its text, and an undefined field as an absent one', async () => {
  const fleet = await open();
  const { id } = await fleet.enqueue({ agent: 'helper', goal: { at: new Date(0), note: undefined } });
  expect((await fleet.timeline(id)).events[0].goal).toStrictEqual({ at: '1970-01-01T00:00:00.000Z' });
});

test('a producer never loads the SDK, needs no key, and exits once it has closed', async () => {
  const fleet = await open(1);
  const hook = `export function resolve(name, context, next) {
    if (name.startsWith('@anthropic-ai/')) throw new Error('loaded the SDK');
    return next(name, context);
  }`;
  const program = `
    (await import('node:module')).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const { connect, startWorker } = await import('stepherd');
    const fleet = await connect();
    const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Hi' });
    console.log((await fleet.wait(id, { timeoutMs: 600000 })).output);
    await fleet.close();
    await startWorker({}).catch((error) => console.log(error.message));`;
  const env = { REDIS_URL: fleet.redisUrl };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], { env });
  expect(stdout).toBe('Done.\nloaded the SDK\n');
});

test('a large goal is stored whole, for good and once', async () => {
  const fleet = await open(0);
  const { redis, key } = fleet.store;
  const goal = { agent: 'helper', id: 'large', goal: '"é" '.repeat(300_000) };

  expect(await fleet.enqueue(goal)).toMatchObject({ created: true });
  expect(await fleet.enqueue(goal)).toMatchObject({ created: false });

  expect((await fleet.timeline('large')).events).toMatchObject([{ id: 0, type: 'goal', goal: goal.goal }]);
  const texts = await redis.keys(key('text:*'));
  expect(await Promise.all(texts.map((text) => redis.pttl(text)))).toEqual([-1]);
});
