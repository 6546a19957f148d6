import { Queue } from 'bullmq';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { parseJson } from '../../src/base/json.ts';
import { countValues } from '../../src/base/json-text.ts';
import { apiFleet } from '../server/api-setup.ts';
import { until } from '../support/processes.ts';

const SEEDED = { seed: 53, numRuns: 300 };
const BIG = '9007199254740993';
const goalOf = async (fleet, id) => (await fleet.timeline(id)).events[0].goal;

test('a whole number keeps every digit, and text that looks like one is left alone', () => {
  const whole = fc.bigInt({ min: -(2n ** 130n), max: 2n ** 130n });
  fc.assert(
    fc.property(fc.oneof(whole, fc.bigInt({ min: 2n ** 53n - 3n, max: 2n ** 53n + 3n })), fc.string(), (id, words) => {
      const text = `${words}${id}\\`;
      const expected = Number.isSafeInteger(Number(id)) ? Number(id) : String(id);
      const json = `{${JSON.stringify(text)}: [${id}, ${JSON.stringify(text)}, ${id}.0, 0.5]}`;
      expect(parseJson(json)).toEqual({ [text]: [expected, text, expected, 0.5] });
    }),
    SEEDED,
  );
});

test('a float stays a number, and what is not JSON is still refused', () => {
  expect(parseJson('[6.02e23, 1e21, 1e18, 0.12345678901234566, 1e999]')).toEqual([
    6.02e23,
    1e21,
    1e18,
    0.12345678901234566,
    '1e999',
  ]);
  expect(parseJson('9.007199254740993e15')).toBe(BIG);
  expect(() => parseJson(`{${BIG}: 1}`)).toThrow(SyntaxError);
});

test('values are counted in text as they would be once parsed', () => {
  const count = (value) =>
    typeof value === 'object' && value ? Object.values(value).reduce((sum, inner) => sum + count(inner), 1) : 1;
  fc.assert(
    fc.property(fc.jsonValue(), fc.nat(2), (value, indent) => {
      expect(countValues(JSON.stringify(value, null, indent))).toBe(count(value));
    }),
    SEEDED,
  );
});

test('the library refuses by field a number that may have been rounded, and takes a BigInt or a measurement', async () => {
  const { fleet } = await apiFleet({ workers: 0 });
  const refusal = (field) => ({ code: 'invalid', fields: [field] });
  const agent = 'helper';

  await expect(fleet.enqueue({ agent, goal: 'Hi', context: { tenant: 2 ** 53 } })).rejects.toMatchObject(
    refusal('context.tenant'),
  );
  await expect(fleet.enqueue({ agent, goal: { ids: [1, -1e19] } })).rejects.toMatchObject(refusal('goal.ids.1'));
  await expect(fleet.backlogs.start({ name: 'b', agent, maxUsd: 1, rows: [{ id: 2 ** 60 }] })).rejects.toThrow(
    'row.id',
  );

  await fleet.enqueue({ agent, id: 'a', goal: { order: BigInt(BIG), atoms: 6.02e23, most: 2 ** 53 - 1 } });
  expect(await goalOf(fleet, 'a')).toEqual({ order: BIG, atoms: 6.02e23, most: 2 ** 53 - 1 });
});

test('digits arrive whole over HTTP, in a goal, a row and a result', async () => {
  const { fleet, operator } = await apiFleet();
  const post = (path, body) => operator(`POST /v1/${path}`, undefined, { body });

  await post('runs', `{"agent": "helper", "id": "a", "goal": [${BIG}, 1e18]}`);
  expect(await goalOf(fleet, 'a')).toEqual([BIG, 1e18]);

  await post('backlogs', `{"name": "b", "agent": "helper", "maxUsd": 1, "rows": [{"order": ${BIG}}]}`);
  expect((await operator('GET /v1/backlogs/b/rows')).body.items).toMatchObject([{ cells: { order: BIG } }]);

  const { id, pending } = await fleet.run('doubt');
  await post(`runs/${id}/calls/${pending[0].callId}/resolve`, `{"happened": true, "result": {"receipt": ${BIG}}}`);
  await fleet.wait(id, { until: 'ended' });
  expect(await fleet.calls(id)).toMatchObject([{ result: { receipt: BIG } }]);
});

test('digits arrive whole from the goals queue, in a rejected goal and in its redrive', async () => {
  const { fleet } = await apiFleet({ workers: 0 });
  const queue = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => queue.close());
  await fleet.enqueue({ agent: 'unserved', id: 'used', goal: 'Another goal' });
  for (const id of ['free', 'used']) {
    const job = await queue.add('goal', {});
    await fleet.store.redis.hset(queue.toKey(job.id), 'data', `{"agent": "unserved", "id": "${id}", "goal": [${BIG}]}`);
  }
  await fleet.startWorker();
  await until(async () => (await fleet.status()).unclaimedGoals === 0);
  expect(await goalOf(fleet, 'free')).toEqual([BIG]);
  expect((await fleet.deadLetters.list()).items).toMatchObject([{ payload: { goal: [BIG] } }]);

  await fleet.cancel('used');
  await fleet.purge('used');
  await fleet.deadLetters.redrive({ all: true });
  expect(await goalOf(fleet, 'used')).toEqual([BIG]);
});
