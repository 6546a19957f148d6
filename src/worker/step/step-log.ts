import { type Logger, redact } from '../../base/log.ts';
import type { ClaimedStep, StepOutcome } from '../../loop/ports.ts';
import { isToolUse } from '../../run/content.ts';

/** One line for a step and its calls, and one when the run waits or ends. Never the context, the goal or a result. */
export function logStep(
  logger: Logger,
  { runId: run, agent, totals }: ClaimedStep,
  { next, append }: StepOutcome,
): void {
  if (append?.note.type === 'step') {
    const { number: step, dropped, costUsd, ms, calls: notes } = append.note;
    const calls = append.messages[0]?.content.filter(isToolUse).map(({ name, input }, index) => {
      const { error, ms } = notes?.[index] ?? {};
      return { tool: redact(name), input: redact(input), ms, error: error?.code, detail: redact(error?.detail) };
    });
    const level = calls?.some(({ detail }) => detail) ? 'warn' : 'info';
    logger[level]({ run, agent: agent.name, step, dropped, calls, costUsd, ms }, 'Step');
  }

  if (next.kind === 'wait') {
    const fields = {
      run,
      agent: agent.name,
      reason: next.reason,
      step: next.pending && totals.steps,
      calls: next.pending?.map(({ tool, input }) => ({ tool, input: redact(input) })),
      cause: redact(next.message),
      detail: redact(next.detail),
    };
    logger[next.reason === 'retry' || next.reason === 'outcome_unknown' ? 'warn' : 'info'](fields, 'Run waits');
  } else if (next.kind === 'end') {
    const fields = {
      run,
      agent: agent.name,
      status: next.status,
      reason: next.reason,
      cause: redact(next.message),
      detail: redact(next.detail),
    };
    logger[next.status === 'failed' ? 'warn' : 'info'](fields, 'Run ended');
  } else if (next.kind === 'rate_limited' && !next.paced) {
    logger.warn({ run, agent: agent.name, model: next.model, forMs: next.forMs }, 'Rate limited');
  }
}
