import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'stepherd';
import { expect, onTestFinished, test } from 'vitest';
import { startTemporaryRedis } from '../../src/local/index.ts';
import { apiFleet, apiOf } from './api-setup.ts';

const goal = { agent: 'helper', goal: 'Hello' };
const idle = () => apiFleet({ workers: 0 });

test('a goal is 201, its repeat 200, and another goal under its id 409', async () => {
  const { producer } = await idle();
  const keyed = { headers: { 'idempotency-key': 'ticket' } };

  expect(await producer('POST /v1/runs', goal, keyed)).toMatchObject({
    status: 201,
    body: { id: 'ticket', status: 'queued' },
  });
  expect(await producer('POST /v1/runs', { ...goal, id: 'ticket' })).toMatchObject({
    status: 200,
    body: { id: 'ticket' },
  });
  expect(await producer('POST /v1/runs', { ...goal, goal: 'Bye' }, keyed)).toMatchObject({
    status: 409,
    body: { code: 'conflict' },
  });
  expect((await producer('POST /v1/runs', { ...goal, id: 'own' }, keyed)).body.id).toBe('own');
});

test('any id survives the path and the Location header', async () => {
  const { producer } = await idle();

  for (const id of ['a/b', '../x', '100%', '%2F', '%2e%2e', '<img src=x>', 'a\r\nb: c\0\x1b', 'é😀 ?#', 'x/events']) {
    const { headers } = await producer('POST /v1/runs', { ...goal, id });
    expect((await producer(`GET ${headers.get('location')}`)).body.id).toBe(id);
  }
  expect((await producer('GET /v1/runs/%E0%A4%A')).body.detail).toContain('percent-encode');
});

test('an array gives one result an item, and is safe to send again with its key', async () => {
  const { producer } = await idle();
  const goals = [goal, { agent: 'helper' }, null, { ...goal, id: 'a' }, { ...goal, id: 'a', goal: 'Bye' }];
  const post = async () => (await producer('POST /v1/runs', goals, { headers: { 'idempotency-key': 'k' } })).body;

  const results = await post();

  expect(results.map(({ status }) => status)).toEqual([201, 400, 400, 201, 409]);
  expect(results.slice(0, 2)).toMatchObject([{ run: { id: 'k/0' } }, { problem: { fields: ['goal'] } }]);
  expect((await post()).map(({ status }) => status)).toEqual([200, 400, 400, 200, 409]);
  expect(await producer('POST /v1/runs', [])).toMatchObject({ status: 200, body: [] });
  expect((await producer('POST /v1/runs', Array(1001).fill(goal))).status).toBe(413);
});

test('a bad body is refused with its cause, as JSON even to a client that prefers HTML', async () => {
  const { producer, fleet } = await idle();
  const withGoal = (json) => `{"agent":"helper","goal":${json}}`;

  for (const [body, status, detail] of [
    ['', 400, /agent.*goal/],
    ['{"agent":', 400, /not JSON/],
    ['7', 400, /expected object/],
    [withGoal('"Hi","colour":1'), 400, /colour/],
    [Buffer.from(withGoal('"é"'), 'latin1'), 400, /not valid UTF-8/],
    [withGoal('['.repeat(100_000) + ']'.repeat(100_000)), 413, /nests deeper/],
    [withGoal(`"${'x'.repeat(11 * 2 ** 20)}"`), 413, /limit of 10 MB/],
  ]) {
    const answer = await producer('POST /v1/runs', undefined, { body, headers: { accept: 'text/html' } });
    expect(answer.body).toMatchObject({ status, detail: expect.stringMatching(detail) });
  }
  expect((await fleet.list()).items).toEqual([]);
});

test('a body that is too large, or from a stranger, is refused before it has ended', async () => {
  const { server, tokens } = await idle();
  const statusOf = async (headers, bytes) => {
    const sending = request(`${server.url}/v1/runs`, { method: 'POST', headers });
    sending.write(Buffer.alloc(bytes));
    const [{ statusCode }] = await once(sending, 'response');
    sending.on('error', () => {}).destroy();
    return statusCode;
  };
  const authorization = `Bearer ${tokens.producer}`;

  expect(await statusOf({ authorization, 'content-length': 2 ** 30 }, 1)).toBe(413);
  expect(await statusOf({ authorization }, 33 * 2 ** 20)).toBe(413);
  expect(await statusOf({ 'content-length': 2 ** 30 }, 1)).toBe(401);
});

test("a traceparent header is the run's trace, and a malformed one is ignored", async () => {
  const { producer, fleet } = await idle();
  const traceOf = async (traceparent) => {
    const { status, body } = await producer('POST /v1/runs', goal, { headers: { traceparent } });
    expect(status).toBe(201);
    return fleet.store.redis.hget(fleet.store.key(`run:${body.id}`), 'traceparent');
  };

  const traceparent = `00-${'a1'.repeat(16)}-${'b2'.repeat(8)}-01`;
  expect(await traceOf(traceparent)).toBe(traceparent);
  expect(await traceOf('nonsense')).toBeNull();
});

test('with Redis down the answer is 503, and only the operator learns where Redis is', async () => {
  const redis = await startTemporaryRedis({ say: console.error });
  const fleet = await connect({ redisUrl: redis.url });
  onTestFinished(() => fleet.close());
  const { producer, operator } = await apiOf(fleet);
  await redis.close();

  for (const [line, body] of [
    ['POST /v1/runs', goal],
    ['POST /v1/runs', [goal]],
    ['GET /v1/runs/a?wait=3600'],
    ['GET /v1/runs/a/events'],
  ]) {
    expect((await producer(line, body)).body).toMatchObject({
      status: 503,
      detail: expect.not.stringContaining('unix:'),
    });
  }
  expect((await operator('GET /v1/status')).body.detail).toContain('unix:');
});
