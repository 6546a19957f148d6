import { expect, onTestFinished, test } from 'vitest';
import { ROUTES } from '../../src/server/api/table.ts';
import { makeToken, startServer } from '../../src/server/index.ts';
import { projectWith } from '../cli/project.ts';
import { apiFleet } from './api-setup.ts';

const idle = () => apiFleet({ workers: 0 });

test('each token opens its own routes and no other', async () => {
  const { raw } = await idle();
  const opened = async (role) => {
    const names = [];
    for (const { name, method, path } of ROUTES) {
      const { status } = await raw(role, `${method.toUpperCase()} ${path.replace(/\{\w+\}/g, 'x')}`);
      if (status !== (role === 'stranger' ? 401 : 403)) names.push(name);
    }
    return names;
  };

  expect(await opened('producer')).toEqual(['enqueue', 'listRuns', 'getRun', 'getTree', 'cancel', 'send', 'watch']);
  expect(await opened('approver')).toEqual(['listRuns', 'getRun', 'getTree', 'watch', 'approve', 'deny', 'resolve']);
  expect(await opened('operator')).toHaveLength(ROUTES.length);
  expect([await opened('metrics'), await opened('stranger')]).toEqual([[], []]);
});

test("a program's token opens no page and cannot sign in", async () => {
  const { raw, signIn, tokens } = await idle();

  for (const role of ['producer', 'metrics']) {
    for (const path of ['/', '/board', '/board/api/queues']) expect((await raw(role, `GET ${path}`)).status).toBe(403);
    expect((await signIn({ token: tokens[role] })).status).toBe(401);
  }
});

test('any subset of tokens will do, but not none, nor one for two roles', async () => {
  const { fleet } = await idle();
  const token = makeToken();
  const start = (tokens) => startServer({ fleet, port: 0, tokens });

  await expect(start({})).rejects.toThrow(/STEPHERD_PRODUCER_TOKEN.*openssl rand/);
  await expect(start({ producer: token, operator: token })).rejects.toThrow(
    /producer and operator tokens are the same/,
  );
  const server = await start({ producer: token });
  onTestFinished(() => server.close());
  expect((await fetch(`${server.url}/v1/runs`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
});

test('a wrong route or method is named as such', async () => {
  const { raw } = await idle();

  expect((await raw('producer', 'GET /v1/goals')).status).toBe(404);
  const response = await raw('producer', 'DELETE /v1/runs');
  expect([response.status, response.headers.get('allow')]).toEqual([405, 'POST, GET']);
});

test('the OpenAPI document needs a token, has every route, and refers only to schemas that it holds', async () => {
  const { raw, send } = await idle();
  expect([(await send('/openapi.json')).status, (await raw('metrics', 'GET /openapi.json')).status]).toEqual([
    401, 403,
  ]);

  const text = await (await raw('producer', 'GET /openapi.json')).text();

  const { paths, components } = JSON.parse(text);
  for (const { path, method, name } of ROUTES) expect(paths[path][method].operationId).toBe(name);
  for (const [, name] of text.matchAll(/"#\/components\/schemas\/(\w+)"/g))
    expect(components.schemas).toHaveProperty(name);
  expect(components.schemas.Goal).toMatchObject({ required: ['agent', 'goal'], additionalProperties: false });
  expect(components.schemas.Run.required).toContain('output');
});

test('dev makes the tokens that are unset, and shows them only on a terminal', async () => {
  const operator = makeToken();
  const { fleet } = await idle();
  const env = { REDIS_URL: fleet.redisUrl, PORT: '0', STEPHERD_OPERATOR_TOKEN: operator };
  const { start } = await projectWith({
    env,
    files: { 'terminal.cjs': 'process.stdout.isTTY = true; process.stdout.hasColors = () => false;' },
  });
  const [piped, shown] = [start(['dev']), start(['dev'], { env: { NODE_OPTIONS: '--require ./terminal.cjs' } })];
  const link = /(http:\S+)\/sign-in/;
  const [[, url], [, producer]] = await Promise.all([
    shown.says(link),
    shown.says(/STEPHERD_PRODUCER_TOKEN=(\w+)/),
    piped.says(link),
  ]);

  for (const token of [producer, operator]) {
    expect((await fetch(`${url}/v1/runs`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
  }
  expect((await shown.stop()).stdout).not.toContain(operator);
  expect((await piped.stop()).stdout).not.toContain('TOKEN');
});
