import type { AgentStatus } from '../../client/status.ts';

/** Why an agent's runs are not moving, and what to do; nothing if they are. */
export function describeObstacle({
  agent,
  paused,
  workers,
  held,
}: Pick<AgentStatus, 'agent' | 'paused' | 'workers' | 'held'>): string | undefined {
  if (paused) return `The agent "${agent}" is paused: "stepherd resume ${agent}" lets it go on.`;
  if (workers === 0)
    return `No worker serves the agent "${agent}": its runs wait for "stepherd worker" or "stepherd dev".`;
  return held ? `The agent "${agent}" is held: ${held}` : undefined;
}
