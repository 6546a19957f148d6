import type { Permit } from '../ports.ts';
import type { Admitted, Halt } from './checks.ts';

interface ToolLimitCounts {
  /** How many times in a row a tool's limit has parked the run. */
  toolParks?: number;
  /** The attempts that each call of the open step had made by then, by call id. */
  attempts?: Record<string, number>;
}

const PATIENCE_MS = 1000;
const FIRST_PARK_MS = 250;
const LONGEST_PARK_MS = 10_000;
const UNLIMITED: Permit = { kind: 'permit', use: (execute) => execute(), returnIfUnused() {} };

/**
 * Gets permission for one attempt, under the tool's `concurrency` and `rateLimit`. A short wait is spent here, and a longer
 * one parks the run, which then remembers the attempts that this call has `made`.
 */
export async function obtainPermit(call: Admitted, made: number, { waits = true } = {}): Promise<Permit | Halt> {
  const { tool, step, record, use } = call;
  if (!tool.concurrency && !tool.rateLimit) return UNLIMITED;
  const { signal } = step;
  const counts: ToolLimitCounts = step.counts;
  const parks = counts.toolParks ?? 0;

  // A run waits less each time that it has been parked, so that waiting runs do not fill the worker's slots.
  const answer = await record.enterTool(tool, waits ? PATIENCE_MS / 2 ** parks : 0);
  if (answer.kind === 'permit' && !signal.aborted) {
    counts.toolParks = undefined;
    return answer;
  }

  if (made > 0) counts.attempts = { ...counts.attempts, [use.id]: made };
  if (answer.kind === 'permit') answer.returnIfUnused();
  if (answer.kind === 'permit' || signal.aborted) return { kind: 'interrupted' };
  counts.toolParks = parks + 1;
  const backOffMs = Math.min(FIRST_PARK_MS * 2 ** parks, LONGEST_PARK_MS);
  const forMs = Math.ceil(answer.forMs + backOffMs * Math.random());
  return { kind: 'wait', reason: 'tool_limit', message: `The tool ${tool.name} is at its limit.`, forMs };
}

/** The attempts that a call made before its run was parked. They count, so that waiting earns it no more retries. */
export function attemptsMade({ step, use }: Admitted): number {
  const { attempts }: ToolLimitCounts = step.counts;
  return attempts?.[use.id] ?? 0;
}

export function forgetAttempts(counts: ToolLimitCounts): void {
  counts.attempts = undefined;
}
