import { connect } from 'stepherd';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startTemporaryRedis } from '../../src/local/index.ts';
import { makeToken, startServer } from '../../src/server/index.ts';
import { boardFleet, cookieOf, serve } from './setup.ts';

const idleFleet = () => boardFleet({ workers: 0 });
const statusWith = async ({ send }, cookie) => (await send('/board/api/queues', { headers: { cookie } })).status;

test('only the health checks and the sign-in form are served without the token', async () => {
  const { send, ask, token } = await serve(await idleFleet());

  for (const path of ['/healthz', '/readyz', '/sign-in']) expect((await send(path)).status, path).toBe(200);
  for (const path of ['/board', '/board/api/queues', '/board/api/redis/stats', '/board/static/images/logo.svg']) {
    expect((await ask(path)).status, path).toBe(200);
    for (const authorization of ['', 'Bearer', `Bearer ${token}0`, `Bearer ${token.slice(0, -1)}`, `Basic ${token}`]) {
      expect((await send(path, { headers: { authorization } })).status, path).toBe(401);
    }
  }
  for (const path of ['/', '/nothing', '/sign-out', `/board?token=${token}`])
    expect((await send(path)).status, path).toBe(401);
  expect((await ask('/')).status).toBe(200);
  expect((await ask('/nothing')).status).toBe(404);
});

test('signing in sets a cookie that hides the token, and that only servers with the same token accept', async () => {
  const fleet = await idleFleet();
  const first = await serve(fleet);

  const response = await first.signIn({ token: ` ${first.token}\n` });

  const cookie = cookieOf(response);
  expect(response.headers.get('set-cookie')).toMatch(/; Max-Age=43200; Path=\/; Expires=.*; HttpOnly; SameSite=Lax$/);
  expect(cookie).not.toContain(first.token);
  expect(await statusWith(await serve(fleet, first.token), `theme=dark; ${cookie}`)).toBe(200);
  expect(await statusWith(await serve(fleet), cookie)).toBe(401);
  for (const altered of [cookie.replace('=', '=9'), cookie.slice(0, -1), 'stepherd=%', `stepherd=${first.token}`]) {
    expect(await statusWith(first, altered), altered).toBe(401);
  }
});

test('behind HTTPS the cookie is Secure', async () => {
  const { signIn } = await serve(await idleFleet());

  expect((await signIn({}, { 'x-forwarded-proto': 'https' })).headers.get('set-cookie')).toContain('; Secure');
});

test('the link signs in for an hour, and its cookie lasts for twelve', async () => {
  const served = await serve(await idleFleet());
  const link = served.server.signInUrl;
  const cookie = cookieOf(await served.send(link));
  expect(link).not.toContain(served.token);
  expect(await statusWith(served, `stepherd=${new URL(link).searchParams.get('pass')}`)).toBe(401);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await (await served.send(link)).text()).toContain('That link has expired');
  expect((await served.send(served.server.signInUrl)).status).toBe(303);
  expect(await statusWith(served, cookie)).toBe(200);

  vi.setSystemTime(Date.now() + 11 * 3_600_000);
  expect(await statusWith(served, cookie)).toBe(401);
});

test('a form from another site can neither sign in nor sign out', async () => {
  const { server, send, signIn } = await serve(await idleFleet());
  const cookie = cookieOf(await signIn());
  const signOut = (headers) => send('/sign-out', { method: 'POST', headers: { cookie, ...headers } });

  for (const headers of [
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { origin: 'https://other.example' },
    { origin: 'null' },
  ]) {
    for (const response of [await signIn({}, headers), await signOut(headers)]) {
      expect([response.status, response.headers.get('set-cookie')]).toEqual([403, null]);
    }
  }
  expect((await signIn({}, { origin: server.url })).status).toBe(303);
});

test('signing in leads only to a path of this server', async () => {
  const { send, signIn } = await serve(await idleFleet());
  const target = async (next) => (await signIn({ next })).headers.get('location');

  expect(await target('/board/queue/helper?status=failed')).toBe('/board/queue/helper?status=failed');
  for (const next of ['//a.example', '/\\a.example', '/\t/a.example', 'https://a.example', 'javascript:1', '']) {
    expect(await target(next), next).toBe('/');
  }
  expect(await (await send('/sign-in?next=/"><b>')).text()).toContain('value="/&quot;&gt;&lt;b&gt;"');
});

test('no token, right or wrong, reaches the log or an answer', async () => {
  const { server, token, logger, send, signIn } = await serve(await idleFleet());

  const responses = [
    await signIn(),
    await signIn({ token: `${token}0` }),
    await signIn({ padding: 'x'.repeat(20_000) }),
    await send('/sign-in', { method: 'POST' }),
    await send(`${server.signInUrl}&pass=${token}`),
  ];

  expect(responses.map(({ status }) => status)).toEqual([303, 401, 413, 401, 401]);
  const logged = Object.values(logger).flatMap(({ mock }) => mock.calls);
  expect(logged).toHaveLength(3);
  expect(JSON.stringify([logged, await Promise.all(responses.map((answer) => answer.text()))])).not.toContain(token);
});

test('no page may run an inline script, load from another host or be framed', async () => {
  const { ask } = await serve(await idleFleet());

  for (const path of ['/sign-in', '/board']) {
    const { headers } = await ask(path);
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers.get('content-security-policy')).not.toMatch(/https?:|\*|script-src[^;]*unsafe/);
    expect([headers.get('cache-control'), headers.get('x-powered-by')]).toEqual(['no-store', null]);
  }
});

test('a missing, short or unsendable token is refused at start, and not repeated', async () => {
  const fleet = await idleFleet();

  for (const operator of [undefined, 'hunter2', 'hunter2 hunter2 hunter2']) {
    const error = await startServer({ fleet, port: 0, tokens: { operator } }).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'StepherdError', code: 'invalid', fields: operator ? ['operator'] : [] });
    expect(error.message).not.toContain('hunter2');
  }
});

test('the server listens on loopback, and says so in a sentence when its port is in use', async () => {
  const fleet = await idleFleet();
  const { port } = new URL((await serve(fleet)).server.url);

  await expect(startServer({ fleet, port: Number(port), tokens: { operator: makeToken() } })).rejects.toMatchObject({
    name: 'StepherdError',
    message: `Cannot listen on 127.0.0.1:${port}: the port is in use, so stop what is using it or set PORT to another.`,
  });
});

test('with Redis down the board answers 503 with no stack, and the server stays alive', async () => {
  const redis = await startTemporaryRedis({ say: () => {} });
  onTestFinished(() => redis.close());
  const fleet = await connect({ redisUrl: redis.url });
  onTestFinished(() => fleet.close());
  const { send, ask } = await serve(fleet);

  await redis.close();

  for (const accept of ['application/json', 'text/html']) {
    const response = await ask(accept === 'text/html' ? '/board' : '/board/api/queues', { headers: { accept } });
    const body = await response.text();
    expect(response.status).toBe(503);
    expect(body).toContain('Cannot use Redis');
    expect(body).not.toMatch(/\.[jt]s:\d/);
  }
  expect(await (await send('/readyz')).json()).toMatchObject({ status: 503, detail: 'Redis does not answer.' });
  expect((await send('/healthz')).status).toBe(200);
});
