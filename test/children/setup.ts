import { subagent } from 'stepherd';
import { callTools, say } from 'stepherd/testing';
import { agentWith, fleetOf } from '../support/fleet.ts';

/** `helper` has the sub-agent `scout`, which has `tools`. */
export function family(tools = [], { parent, child, options } = {}) {
  const scout = agentWith(tools, { name: 'scout', ...child });
  return agentWith([subagent(scout, { description: 'Scouts.', ...options })], parent);
}

export const handOut = (...goals) => callTools(...goals.map((goal) => ['scout', { goal }]));

export const isParent = ({ body }) => body.tools?.some(({ name }) => name === 'scout');

/** The parent hands out `goals` and answers. `child` is the script of each child. */
export function familyFleet(agent, goals, child, options = {}) {
  const parent = ({ step }) => (step === 1 ? handOut(...goals) : say('Done.'));
  return fleetOf({ agents: [agent], script: (request) => (isParent(request) ? parent : child)(request), ...options });
}

export const childrenOf = async (fleet, id) => (await fleet.tree(id)).children.map(({ run }) => run);

export const numbered = (count) => Array.from({ length: count }, (_, n) => `part ${n}`);
