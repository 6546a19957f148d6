import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { StepherdError } from '../base/errors.ts';
import { type Agent, isAgent } from './agent.ts';
import { defineTool, type Tool, type ToolDefinition } from './tool.ts';

type Governed = 'description' | 'authorize' | 'needsApproval' | 'approvalTimeoutMs' | 'toModel' | 'ends';
export type SubagentOptions<Goal, Output> = Pick<ToolDefinition<{ goal: Goal }, Output>, Governed>;

/**
 * A tool that hands a goal to another agent, as a run of its own with the same context. Several in one reply run
 * side by side, on any workers, while the parent waits and holds no slot.
 */
export function subagent<Goal, Output>(
  agent: Agent<Goal, Output>,
  options: SubagentOptions<Goal, Output>,
): Tool<{ goal: Goal }, Output> {
  if (!isAgent(agent)) throw new StepherdError('invalid', 'A sub-agent must be an agent made by defineAgent().');
  const text = z
    .string()
    .regex(/\S/, 'say something')
    .describe('The whole task. It sees nothing of this conversation.');
  const tool = defineTool<{ goal: Goal }, Output, unknown>({
    ...options,
    name: agent.name,
    input: z.object({ goal: agent.input ?? text }) as z.ZodType<{ goal: Goal }>,
    effect: 'read',
    execute() {
      throw new Error('A sub-agent is run by the fleet, and cannot be called directly.');
    },
  });
  return { ...tool, child: agent };
}

/** The agents, and every sub-agent under them. A run names its agent, so no two that differ may share a name. */
export function withSubagents(agents: readonly Agent[]): Agent[] {
  const byName = new Map(agents.map((agent) => [agent.name, agent]));
  for (const { name: parent, tools } of byName.values()) {
    for (const { child } of tools) {
      if (!isAgent(child)) continue;
      const known = byName.get(child.name);
      if (!known) byName.set(child.name, child);
      else if (!isDeepStrictEqual(known, child)) {
        const fault = `Two different agents are named "${child.name}", and one is a sub-agent of "${parent}"`;
        throw new StepherdError('invalid', `${fault}: rename one, or define it once and use that everywhere.`, {
          fields: ['agents'],
        });
      }
    }
  }
  return [...byName.values()];
}
