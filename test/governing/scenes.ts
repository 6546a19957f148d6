import { say } from 'stepherd/testing';
import { expect } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';

export const DONE = say('Done.');
export const never = () => new Promise(() => {});
export const boom = () => {
  throw new Error('boom');
};

/** A fleet that serves the agent `helper`. */
export const scene = (tools, script, changes = {}, options = {}) =>
  fleetOf({ agents: [agentWith(tools, changes)], script, ...options });

export const start = async (fleet, more = {}) => (await fleet.enqueue({ agent: 'helper', goal: 'Go', ...more })).id;
export const ended = (fleet, id) => fleet.wait(id, { until: 'ended' });
export const called = (tool, times = 1) => expect.poll(() => tool.execute.mock.calls.length).toBe(times);
export const inputsOf = (tool) => tool.execute.mock.calls.map(([input]) => input);
export const codesOf = async (fleet, id) => (await fleet.calls(id)).map(({ error }) => error?.code);
export const refusedAs = (promise, code) => expect(promise).rejects.toMatchObject({ name: 'StepherdError', code });

/** The user's side of the latest request: texts as they are, and other blocks by type. */
export const heard = ({ claude }) =>
  claude.requests
    .at(-1)
    .body.messages.filter(({ role }) => role === 'user')
    .flatMap(({ content }) => content.map(({ type, text }) => text ?? type));
