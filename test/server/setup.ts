import { callTool, fail, say } from 'stepherd/testing';
import { onTestFinished, vi } from 'vitest';
import { makeToken, startServer } from '../../src/server/index.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

/** A run of this fleet calls `look_up` and answers, unless its goal is "fail". */
export function boardFleet({ failure = 'The request is wrong.', ...options } = {}) {
  return fleetOf({
    agents: [agentWith([spyTool('look_up', 'read')])],
    script: ({ goal, step }) => {
      if (goal === 'fail') return fail(400, { message: failure });
      return step === 1 ? callTool('look_up', {}) : say('Done.');
    },
    ...options,
  });
}

/** A server that closes with its test. `send` adds no token and follows no redirect; `ask` is the operator. */
export async function serve(fleet, token = makeToken()) {
  const logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const tokens = { producer: makeToken(), approver: makeToken(), operator: token, metrics: makeToken() };
  const server = await startServer({ fleet, port: 0, tokens, logger });
  onTestFinished(() => server.close());

  const send = (path, init = {}) => fetch(new URL(path, server.url), { redirect: 'manual', ...init });
  const ask = (path, init = {}) =>
    send(path, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  const signIn = (fields = {}, headers = {}) =>
    send('/sign-in', { method: 'POST', body: new URLSearchParams({ token, ...fields }), headers });
  const queues = async (query = {}) =>
    (await (await ask(`/board/api/queues?${new URLSearchParams(query)}`)).json()).queues;
  const queue = async (name, query = {}) =>
    (await queues({ activeQueue: name, ...query })).find((shown) => shown.name === name);
  return { server, token, tokens, logger, send, ask, signIn, queues, queue };
}

export const cookieOf = (response) => response.headers.get('set-cookie').split(';')[0];
