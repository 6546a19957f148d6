import { callTool, fail, say } from 'stepherd/testing';
import { expect } from 'vitest';
import { describeApi } from '../../src/server/api/openapi.ts';
import { problemSchema } from '../../src/server/api/schemas.ts';
import { ROUTES } from '../../src/server/api/table.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { serve } from './setup.ts';

const { paths } = describeApi(ROUTES);

const explode = () => {
  throw new Error('SECRET exception');
};

/** A run calls the tool that its goal names, if any, and answers. The goal "fail" fails. */
export async function apiFleet({ name = 'helper', ...options } = {}) {
  const tools = [
    spyTool('look', 'read', () => ({ card: 'SECRET result' })),
    spyTool('pay', 'once', () => 'paid', { needsApproval: true }),
    spyTool('break', 'read', explode),
    spyTool('doubt', 'once', explode),
  ];
  const script = ({ goal, step }) => {
    if (goal === 'fail') return fail(400);
    return step === 1 && tools.some(({ name }) => name === goal) ? callTool(goal, {}) : say('Done.');
  };
  const fleet = await fleetOf({ agents: [agentWith(tools, { name })], script, ...options });
  return { fleet, ...(await apiOf(fleet)) };
}

/** `producer`, `approver` and `operator` each take "METHOD /path", and hold the answer to what the API documents. */
export async function apiOf(fleet) {
  const served = await serve(fleet);
  const raw = (role, line, { headers, ...init } = {}) => {
    const [method, path] = line.split(' ');
    const authorization = `Bearer ${served.tokens[role]}`;
    return served.send(path, { method, headers: { authorization, ...headers }, ...init });
  };
  const as = (role) => async (line, json, init) => {
    const response = await raw(role, line, { body: JSON.stringify(json), ...init });
    const { status, headers } = response;
    const body = status === 204 ? undefined : await response.json();
    const route = routeOf(line);
    expect(Object.keys(paths[route.path][route.method].responses)).toContain(String(status));
    if (!response.ok) expect(headers.get('content-type')).toMatch(/^application\/problem\+json/);
    // Parsing drops a field that the schema lacks.
    expect((response.ok ? route.answer : problemSchema)?.parse(body)).toEqual(body);
    return { status, headers, body };
  };
  return { ...served, raw, producer: as('producer'), approver: as('approver'), operator: as('operator') };
}

function routeOf(line) {
  return ROUTES.find(({ method, path }) =>
    new RegExp(`^${method} ${path.replace(/\{\w+\}/g, '[^/?]+')}(\\?|$)`, 'i').test(line),
  );
}

export const subscriptions = (fleet) => fleet.store.redis.pubsub('CHANNELS', '*:ticket');
