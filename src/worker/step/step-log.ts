import { type Logger, redact } from '../../base/log.ts';
import type { ClaimedStep, StepOutcome } from '../../loop/ports.ts';
import { isToolUse } from '../../run/content.ts';

/** One line for a step and its calls, and one when the run waits or ends. Never the context, the goal or a result. */
export function logStep(logger: Logger, { runId, agent, totals }: ClaimedStep, { next, append }: StepOutcome): void {
  const whose = { run: runId, agent: agent.name };
  if (append?.note.type === 'step') {
    const { number: step, dropped, costUsd, ms, calls: notes } = append.note;
    const calls = append.messages[0]?.content.filter(isToolUse).map(({ name, input }, index) => {
      const { error, ms } = notes?.[index] ?? {};
      return { tool: redact(name), input: redact(input), ms, error: error?.code, detail: redact(error?.detail) };
    });
    const level = calls?.some(({ detail }) => detail) ? 'warn' : 'info';
    logger[level]({ run: runId, agent: agent.name, step, dropped, calls, costUsd, ms }, 'Step');
  }

  if (next.kind === 'wait') {
    const { reason, pending } = next;
    const calls = pending?.map(({ tool, input }) => ({ tool, input: redact(input) }));
    const level = reason === 'retry' || reason === 'outcome_unknown' ? 'warn' : 'info';
    logger[level]({ ...whose, reason, step: pending && totals.steps, calls, ...causeOf(next) }, 'Run waits');
  } else if (next.kind === 'end') {
    const { status, reason } = next;
    logger[status === 'failed' ? 'warn' : 'info']({ ...whose, status, reason, ...causeOf(next) }, 'Run ended');
  } else if (next.kind === 'rate_limited' && !next.paced) {
    logger.warn({ ...whose, model: next.model, forMs: next.forMs }, 'Rate limited');
  }
}

function causeOf({ message, detail }: { message?: string; detail?: string }): object {
  return { cause: redact(message), detail: redact(detail) };
}
