import { callTool, say } from 'stepherd/testing';
import { agentWith, fleetOf } from '../support/fleet.ts';

/** Runs one goal through a script, on a fleet of its own. `seen` is what the model was shown of each call. */
export async function play(tools, script, { agent, context, ...options } = {}) {
  const fleet = await fleetOf({ agents: [agentWith(tools, agent)], script, ...options });
  const run = await fleet.run('Help me', { context });
  const calls = await fleet.calls(run.id);
  return { fleet, run, calls, seen: calls.map(({ shown }) => shown), requests: fleet.claude.requests };
}

/** One call to one tool, then an answer. */
export async function playCall(tool, input = {}, options = {}) {
  const played = await play([tool], [callTool(tool.name, input), say('Done.')], options);
  return { ...played, call: played.calls[0] };
}

export async function stepsOf(fleet, { id }) {
  return (await fleet.timeline(id)).events.flatMap(({ step }) => step ?? []);
}

export const never = () => new Promise(() => {});

export const throwing = (thrown) => () => {
  throw thrown;
};
