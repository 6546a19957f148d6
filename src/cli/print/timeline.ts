import { ago, dollars, number, plural } from '../../base/figures.ts';
import type { Timeline } from '../../client/timeline.ts';
import { type Block, textsOf } from '../../run/content.ts';
import type { Call, Run, RunEvent, Step } from '../../run/run.ts';
import { describeDecision, formatCallHeading, formatEvent, formatOutcome, formatStepHeading } from './event.ts';
import { paint } from './terminal.ts';
import { inFull, oneLine } from './text.ts';

/** All that is recorded of a run, with nothing cut short: its story, then where it stands. */
export function formatTimeline(run: Run, { events, open }: Timeline): string[] {
  const last = events.at(-1);
  const told = last?.type === 'status' ? events.slice(0, -1) : events;
  const parts = [formatHead(run), ...told.map(formatInFull), open ? formatStep(open) : [], formatStanding(run, last)];
  return parts.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

function formatHead(run: Run): string[] {
  const { usage } = run;
  const tokens = {
    in: usage.input_tokens,
    out: usage.output_tokens,
    'read from the cache': usage.cache_read_input_tokens,
    'written to it': usage.cache_creation_input_tokens,
  };
  return [
    ...field('Run', run.id),
    ...field('Agent', run.agent),
    ...(run.group ? field('Group', run.group) : []),
    ...(run.parentId ? field('Parent', run.parentId) : []),
    ...field('Created', `${run.createdAt} (${ago(run.createdAt)})`),
    ...field(
      'Total',
      [plural(run.steps, 'step'), plural(run.toolErrors, 'tool error'), dollars(run.costUsd)].join(' · '),
    ),
    ...field(
      'Tokens',
      Object.entries(tokens)
        .map(([kind, sum]) => `${number(sum)} ${kind}`)
        .join(' · '),
    ),
  ];
}

function formatInFull(event: RunEvent): string[] {
  switch (event.type) {
    case 'goal':
      return field('Goal', event.goal);
    case 'prepared':
      return event.opening ? field('Opening', event.opening.map(describeBlock).join('\n')) : [];
    case 'message':
      return field('Follow-up', event.text);
    case 'step':
      return formatStep(event.step);
    default:
      return [...formatEvent(event), ...formatDetail(event)];
  }
}

function describeBlock(block: Block): string {
  return textsOf([block])[0] ?? `[${block.type}]`;
}

function formatDetail(event: RunEvent | undefined): string[] {
  return event?.type === 'status' && event.detail ? field('Detail', event.detail) : [];
}

function formatStep(step: Step): string[] {
  const text = step.summary ?? step.text;
  const said = text.trim()
    ? inFull(text)
        .split('\n')
        .map((line) => `  ${line}`)
    : [];
  return [formatStepHeading(step), ...said, ...step.calls.flatMap(formatCall)];
}

function formatCall(call: Call): string[] {
  const { callId, input, result, shown, error } = call;
  const detail = (label: string, value: unknown): string[] => (value == null ? [] : field(label, value, '    '));
  const sawItAll = shown === result || shown === JSON.stringify(result);
  return [
    formatCallHeading(call, paint('dim', oneLine(callId))),
    ...detail('input', input),
    ...detail('sub-agent', call.childId),
    ...detail('doubt', call.doubt),
    ...call.decisions.flatMap((decision) => detail('decision', describeDecision(decision))),
    ...detail('result', result),
    ...detail('error', error && `${error.code}: ${error.message}`),
    ...detail('thrown', error?.detail),
    ...detail('model saw', shown !== null && result !== null && sawItAll ? 'the whole result' : shown),
  ];
}

function formatStanding(run: Run, last: RunEvent | undefined): string[] {
  return [
    `${label('Status')}${formatOutcome(run)}`,
    ...formatDetail(last),
    ...(run.unread > 0 ? field('Unread', `${plural(run.unread, 'follow-up')}, for the next step`) : []),
    ...(run.unresolved ? field('Unresolved', run.unresolved) : []),
    ...(run.status === 'completed' ? field('Answer', run.output) : []),
  ];
}

const LABEL_WIDTH = 12;

function field(name: string, value: unknown, indent = ''): string[] {
  const lines = inFull(value).split('\n');
  return lines.map((line, index) => indent + (index === 0 ? label(name) : ' '.repeat(LABEL_WIDTH)) + line);
}

function label(name: string): string {
  return paint('dim', name.padEnd(LABEL_WIDTH));
}
