import { dollars, duration } from '../../base/figures.ts';
import { textsOf } from '../../run/content.ts';
import type { Call, Decision, Run, RunEvent, Status, Step } from '../../run/run.ts';
import { type Colour, paint } from './terminal.ts';
import { oneLine } from './text.ts';

/** A few short lines for an event of a run, safe for a terminal; none for an event that is not worth a line. */
export function formatEvent(event: RunEvent): string[] {
  switch (event.type) {
    case 'goal':
      return [`${paint('bold', 'Goal')}    ${oneLine(event.goal)}`];
    case 'step':
      return formatStep(event.step);
    case 'prepared':
      return event.opening ? [`${paint('bold', 'Opening')} ${oneLine(textsOf(event.opening).join(' '))}`] : [];
    case 'message':
      return [`${paint('bold', 'Message')} ${oneLine(event.text)}`];
    case 'restart':
      return [paint('yellow', 'Restarted from the goal')];
    case 'status':
      return event.status === 'queued' || event.status === 'running' ? [] : [formatOutcome(event)];
  }
}

function formatStep(step: Step): string[] {
  // The text of a last step is the answer, which is printed whole elsewhere.
  const remark = step.text.trim() && step.calls.length > 0 ? [`  ${oneLine(step.text)}`] : [];
  return [formatStepHeading(step), ...remark, ...step.calls.flatMap(formatCall)];
}

export function formatStepHeading({ number, model, durationMs, costUsd, dropped, summary }: Step): string {
  const facts = paint('dim', [oneLine(model), duration(durationMs), dollars(costUsd)].join(' · '));
  if (summary !== null) return `${paint('bold', 'Summary')} ${facts}`;
  return `${paint('bold', `Step ${number}`)}  ${facts}${dropped ? paint('yellow', `  reply dropped (${oneLine(dropped)})`) : ''}`;
}

function formatCall(call: Call): string[] {
  const { error, input, result } = call;
  const outcome = error ? paint('red', oneLine(`${error.code}: ${error.message}`)) : paint('dim', oneLine(result));
  const thrown = error?.detail ? [`    ${paint('dim', oneLine(error.detail.split('\n')[0]))}`] : [];
  const decided = call.decisions.map((decision) => `    ${paint('yellow', oneLine(describeDecision(decision)))}`);
  return [formatCallHeading(call, oneLine(input, 80)), ...decided, `    ${outcome}`, ...thrown];
}

export function describeDecision({ kind, by, at, reason }: Decision): string {
  const verdict = kind === 'approved' || kind === 'denied' ? kind : `resolved as ${kind.replace('_', ' ')}`;
  return `${verdict}${by ? ` by ${by}` : ''} at ${at}${reason ? `: ${reason}` : ''}`;
}

export function formatCallHeading(call: Call, input?: string): string {
  const { tool, error, shown, durationMs, repeat, replayed, reconciled } = call;
  const mark = error
    ? paint('red', '✗')
    : shown === null && durationMs === null
      ? paint('yellow', '…')
      : paint('green', '✓');
  const parts = [
    `${mark} ${paint('cyan', oneLine(tool))}`,
    input,
    durationMs !== null && paint('dim', duration(durationMs)),
    repeat !== null && paint('yellow', `asked ${repeat} times in a row`),
    reconciled && paint('yellow', 'its answer was lost, and the service says that it happened'),
    replayed && paint('yellow', 'already done, so not run again'),
  ];
  return `  ${parts.filter(Boolean).join('  ')}`;
}

/** Such as "failed (max_steps): …". */
export function formatOutcome(run: Pick<Run, 'status' | 'reason' | 'message'>): string {
  return formatStatus(run) + (run.message ? `: ${oneLine(run.message, 1000)}` : '');
}

const COLOURS: Record<Status, Colour> = {
  queued: 'dim',
  running: 'cyan',
  waiting: 'yellow',
  completed: 'green',
  escalated: 'yellow',
  refused: 'red',
  failed: 'red',
  cancelled: 'dim',
};

export function formatStatus({ status, reason }: Pick<Run, 'status' | 'reason'>): string {
  return paint(COLOURS[status], reason && status !== 'completed' ? `${status} (${reason})` : status);
}
