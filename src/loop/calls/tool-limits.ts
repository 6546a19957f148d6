import type { Permit } from '../ports.ts';
import type { Admitted, Halt } from './checks.ts';

const PATIENCE_MS = 1000;
const FIRST_PARK_MS = 250;
const LONGEST_PARK_MS = 10_000;
const UNLIMITED: Permit = { kind: 'permit', use: (execute) => execute(), returnIfUnused() {} };

/**
 * Leave for one attempt, under the tool's `concurrency` and `rateLimit`. A short wait is spent here, and a longer
 * one parks the run, which then remembers the attempts that this call has `made`.
 */
export async function obtainPermit(call: Admitted, made: number, { waits = true } = {}): Promise<Permit | Halt> {
  const { tool, step, record, use } = call;
  if (!tool.concurrency && !tool.rateLimit) return UNLIMITED;
  const { counts, signal } = step;
  const parks = counts.toolParks ?? 0;

  // A crowd of runs that keep coming back must not fill the slots.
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

/** Before the run was parked, so that waiting never earns a call more retries. */
export function attemptsMade({ step, use }: Admitted): number {
  return step.counts.attempts?.[use.id] ?? 0;
}
