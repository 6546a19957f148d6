import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Queue } from 'bullmq';
import { Webhook } from 'standardwebhooks';
import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { projectOf } from '../docs/examples.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { DONE, enqueue, processFleet } from './setup.ts';

const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;

/** Verifies each request. `answer` gives a status, or nothing to leave the request hanging. */
async function receiver(answer = (_count, _response) => 204) {
  const received = [];
  const server = createServer(async (request, response) => {
    const { headers, url } = request;
    const raw = await text(request);
    received.push({ id: headers['webhook-id'], url, headers, raw, body: new Webhook(secret).verify(raw, headers) });
    const status = answer(received.length, response);
    if (status) response.writeHead(status, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://ops:p%40ss@127.0.0.1:${server.address().port}/hook?key=hidden`;
  return { webhook: { url, secret }, received, first: (count) => until(() => received.length >= count && received) };
}

const fleetWith = (options) => fleetOf({ agents: [agentWith()], script: [DONE], ...options });
const stored = (fleet) => fleet.store.redis.keys('{stepherd}:[wo][eu][bt]*');
const emptied = (fleet) => until(async () => (await stored(fleet)).length === 0);
const deadLetter = (fleet) => until(async () => (await fleet.deadLetters.list()).items[0]);

test('a run that needs a person and then ends sends two signed webhooks, each with the run as it was', async () => {
  const { webhook, first } = await receiver();
  const refund = spyTool('refund', 'keyed', undefined, { needsApproval: () => true });
  const script = [callTool('refund', { note: 'é/"\u2028😀', items: [] }), say('Refunded 😀\n')];
  const fleet = await fleetWith({ agents: [agentWith([refund])], script, webhook });

  const waiting = await fleet.run('Refund me', { id: 'a.b/é', context: { shop: 'harbour' } });
  await first(1);
  await fleet.approve(waiting.id, waiting.pending[0].callId);
  const ended = await fleet.wait(waiting.id);
  const received = await first(2);

  const { events } = await fleet.timeline(ended.id);
  const sequenceOf = (status) => events.find((event) => event.status === status).id;
  expect(received.map(({ body }) => body)).toEqual([
    { type: 'run.needs_person', sequence: sequenceOf('waiting'), run: waiting },
    { type: 'run.ended', sequence: sequenceOf('completed'), run: ended },
  ]);
  expect(received[0]).toMatchObject({
    url: '/hook?key=hidden',
    headers: { authorization: `Basic ${btoa('ops:p@ss')}` },
  });
  await emptied(fleet);
});

test("a client's cancel is recorded while no worker runs, and sent as it was then", async () => {
  const { webhook, first } = await receiver();
  const fleet = await fleetWith({ webhook });
  await fleet.workers[0].close();
  await enqueue(fleet, 'a');
  const cancelled = await fleet.cancel('a');
  await fleet.send('a', 'Go on after all.');

  await fleet.startWorker();
  const bodies = (await first(2)).map(({ body }) => body).sort((a, b) => a.sequence - b.sequence);

  expect(bodies.map(({ run }) => run)).toEqual([cancelled, await fleet.wait('a')]);
});

test('a rejected goal sends a webhook, without its context', async () => {
  const { webhook, first } = await receiver();
  const fleet = await fleetWith({ webhook });
  const goals = new Queue('{stepherd}-goals', { connection: fleet.store.redis });
  await goals.add('goal', { agent: 'helper', id: 'a', context: { shop: 'harbour' } });
  await goals.close();

  const [{ body }] = await first(1);
  const { message } = await deadLetter(fleet);

  const run = { id: 'a', agent: 'helper', status: 'rejected', reason: 'malformed_goal', message };
  expect(body).toEqual({ type: 'goal.rejected', sequence: 0, run });
});

test('a test fleet ignores the environment, and a fleet without webhooks stores none', async () => {
  const { webhook, received } = await receiver();
  vi.stubEnv('STEPHERD_WEBHOOK_URL', webhook.url).stubEnv('STEPHERD_WEBHOOK_SECRET', secret);
  onTestFinished(() => vi.unstubAllEnvs());
  const fleet = await fleetWith({});
  await fleet.run('Hello');
  expect(await stored(fleet)).toEqual([]);

  await fleet.startWorker({ webhook: undefined });
  const run = await fleet.run('Hello');
  await emptied(fleet);
  expect(received.map(({ body }) => body.run)).toEqual([run]);
});

test('a redirect or an error is retried with the same id and body, and the log keeps the address secret', async () => {
  const { webhook, first } = await receiver((count) => [307, 500, 200][count - 1]);
  const log = vi.fn();
  const fleet = await fleetWith({ webhook, logger: { debug: log, info: log, warn: log, error: log } });
  await fleet.run('Hello');

  const received = await first(3);
  await emptied(fleet);

  expect(new Set(received.map(({ id, url, raw }) => id + url + raw)).size).toBe(1);
  expect(JSON.stringify(log.mock.calls)).toContain('answered 500');
  expect(JSON.stringify(log.mock.calls)).not.toMatch(/hidden|ops:/);
});

test('a webhook that keeps failing is a dead letter, which a redrive sends again', async () => {
  let status = 503;
  const { webhook, received } = await receiver(() => status);
  const fleet = await fleetWith({ webhook: { ...webhook, retryMs: 50 } });
  const run = await fleet.run('Hello');

  const letter = await deadLetter(fleet);
  expect(letter).toMatchObject({ id: received[0].id, kind: 'webhook', reason: 'webhook_failed', payload: { run } });
  expect(letter.message).toMatch(/answered 503/);
  expect(await fleet.store.redis.smembers(`{stepherd}:webhooks:${run.id}`)).toEqual([letter.id]);

  status = 200;
  const failures = received.length;
  expect(await fleet.deadLetters.redrive({ reason: 'webhook_failed' })).toMatchObject({ ids: [letter.id] });
  await emptied(fleet);
  expect(received.slice(failures)).toMatchObject([{ id: letter.id, raw: received[0].raw }]);
  expect(await fleet.deadLetters.groups()).toEqual([]);
});

test('removing the dead letter of a webhook leaves nothing of it', async () => {
  const { webhook } = await receiver(() => 500);
  const fleet = await fleetWith({ webhook: { ...webhook, retryMs: 1 } });
  await fleet.run('Hello');

  await fleet.deadLetters.remove({ ids: [(await deadLetter(fleet)).id] });

  expect([...(await stored(fleet)), ...(await fleet.store.redis.keys('*letter*'))]).toEqual([]);
});

test('a hanging request holds up no other, nor does an endless answer, and a closing worker hands it back', async () => {
  const { webhook, first, received } = await receiver((count, response) => {
    if (count === 2) response.write(Buffer.alloc(1024 * 1024));
    return count > 2 ? 200 : undefined;
  });
  const fleet = await fleetWith({ webhook, lockMs: 600_000 });
  await fleet.run('Hello');
  await first(1);
  await fleet.run('Hello');
  await until(async () => (await fleet.store.redis.zcard('{stepherd}:outbox')) === 1);

  await fleet.workers[0].close();
  await fleet.startWorker();
  await emptied(fleet);

  expect(received).toMatchObject([{}, {}, { id: received[0].id }]);
});

test('several workers send each of many webhooks once', async () => {
  const { webhook, first, received } = await receiver();
  const fleet = await fleetWith({ webhook, workers: 3 });
  const runs = await Promise.all(Array.from({ length: 100 }, () => fleet.run('Hello')));
  await first(100);
  await emptied(fleet);

  expect(received.map(({ body }) => body.run.id).sort()).toEqual(runs.map(({ id }) => id).sort());
});

test('another worker sends the webhook of one that was killed mid-delivery', async () => {
  const { webhook, first } = await receiver((count) => (count > 1 ? 200 : undefined));
  const { fleet, processes } = await processFleet([DONE], { webhook });
  const killed = await processes.start();
  await enqueue(fleet, 'a');
  await first(1);
  await killed.kill();

  const next = await processes.start();
  const [cut, sent] = await first(2);
  await emptied(fleet);

  expect(sent).toMatchObject({ id: cut.id, raw: cut.raw });
  next.signal('SIGTERM');
  expect(await next.exited).toBe(0);
});

test.for([
  [{ url: 'ftp://127.0.0.1/hidden', secret }, /STEPHERD_WEBHOOK_URL/],
  [{ url: 'http://127.0.0.1/hidden' }, /STEPHERD_WEBHOOK_SECRET/],
  [{ url: 'http://127.0.0.1/hidden', secret: 'hidden words!' }, /openssl rand/],
])('a worker refuses to start with the webhook %j', async ([webhook, remedy]) => {
  const error = await fleetWith({ webhook }).catch((error) => error);

  expect(error).toMatchObject({ code: 'invalid', message: expect.stringMatching(remedy) });
  expect(error.message).not.toContain('hidden');
});

test("the manual's receiver accepts a webhook, and refuses one that was changed", async () => {
  const { webhook, first } = await receiver();
  const [project, fleet] = await Promise.all([projectOf('docs/webhooks.md'), fleetWith({ webhook })]);
  await fleet.run('Hello');
  const [{ raw, headers }] = await first(1);
  vi.stubEnv('STEPHERD_WEBHOOK_SECRET', secret);
  onTestFinished(() => vi.unstubAllEnvs());
  const receive = await project.load('receive.ts');
  const post = (body) => receive(new Request('http://127.0.0.1/', { method: 'POST', headers, body }));

  expect((await post(raw)).status).toBe(204);
  expect((await post(raw.replace('completed', 'failed'))).status).toBe(400);
});
