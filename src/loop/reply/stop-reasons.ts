import { nestsTooDeep } from '../../base/json.ts';
import { type Block, isToolUse, type ToolUse, textsOf } from '../../run/content.ts';
import type { EndReason } from '../../run/run.ts';
import type { ModelReply } from '../model.ts';
import type { ClaimedStep, Ending, Next } from '../ports.ts';

export type Verdict =
  | { kind: 'calls'; content: Block[] }
  | { kind: 'answer'; content: Block[] }
  /** `tell` is a user message to add before asking again. */
  | { kind: 'keep'; content: Block[]; next: Next; tell?: string }
  | { kind: 'drop'; cause: string; next: Next; tell?: string };

interface DropCounts {
  /** The replies dropped since the last one that was kept, by cause. */
  dropped?: Partial<Record<EndReason, number>>;
}

type Dropped = Extract<Verdict, { kind: 'drop' }>;

/** Decides what a reply does to its run, from the stop reason and typed blocks, never from prose. */
export function readStopReason(reply: ModelReply, step: ClaimedStep): Verdict {
  switch (reply.stopReason) {
    case 'tool_use':
      return readCalls(reply, step);
    case 'end_turn':
    case 'stop_sequence':
      // Some gateways end every reply this way. One that holds a call is no answer, whatever its text says.
      if (reply.content.some(isToolUse)) return readCalls(reply, step);
      return /\S/.test(textsOf(reply.content).join(''))
        ? { kind: 'answer', content: reply.content }
        : askForAnswer(step);
    case 'pause_turn': {
      // A paused turn is not over, so its calls do not run, and one that stayed unanswered would spoil the next request.
      const content = sendable(reply.content.filter((block) => !isToolUse(block)));
      return content.length > 0 ? { kind: 'keep', content, next: { kind: 'continue' } } : askForAnswer(step);
    }
    case 'max_tokens': {
      const advice = reply.atCeiling ? 'Ask for less at a time.' : 'Raise maxTokens, or ask for less at a time.';
      const message = `The reply was cut after ${reply.usage.output_tokens} tokens. ${advice}`;
      return askAgain(step, 'truncated', reply.atCeiling ? 0 : 2, message);
    }
    case 'schema_enforcement_failed':
      return askAgain(step, 'invalid_reply', 2, 'The model could not make its reply fit the schema.');
    case 'refusal': {
      const { category, explanation } = reply.stopDetails ?? {};
      const message = `The model refused${category ? ` (${category})` : ''}. ${explanation ?? ''}`.trim();
      return end({ status: 'refused', reason: 'refusal', message });
    }
    default: {
      const message = `The model stopped for a reason that this version does not know: ${reply.stopReason}.`;
      return end({ status: 'failed', reason: 'unknown_stop_reason', message });
    }
  }
}

/** If one call is flawed, as a cut one is, none of the reply's calls runs. */
function readCalls(reply: ModelReply, step: ClaimedStep): Verdict {
  const content = sendable(reply.content);
  const flaw = findFlaw(content.filter(isToolUse), step);
  return flaw ? askAgain(step, 'invalid_reply', 2, flaw) : { kind: 'calls', content };
}

function findFlaw(calls: ToolUse[], { transcript }: ClaimedStep): string | undefined {
  if (calls.length === 0) return 'The model stopped to call a tool, but named none.';
  const ids = new Set<string>();
  for (const { id, name, input } of calls) {
    if (typeof id !== 'string' || !/^[\w-]+$/.test(id)) return 'The model sent a call with no usable id.';
    if (ids.has(id) || transcript.uses.has(id)) return `The model used the call id ${id} twice.`;
    if (typeof name !== 'string' || !name) return 'The model sent a call with no name.';
    const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
    if (!isObject || nestsTooDeep(input)) return 'The model sent a call whose input is not a usable JSON object.';
    ids.add(id);
  }
  return undefined;
}

function askForAnswer(step: ClaimedStep): Verdict {
  // The same request tends to come back empty again.
  return askAgain(step, 'empty_reply', 1, 'The model gave an empty reply twice.', 'Please give your answer now.');
}

/** Drops the reply and asks for another. Once `most` have been dropped for this reason, the run fails instead. */
export function askAgain(step: ClaimedStep, reason: EndReason, most: number, message: string, tell?: string): Dropped {
  const counts: DropCounts = step.counts;
  const times = counts.dropped?.[reason] ?? 0;
  if (times >= most) return end({ status: 'failed', reason, message });
  counts.dropped = { ...counts.dropped, [reason]: times + 1 };
  return { kind: 'drop', cause: reason, next: { kind: 'continue' }, tell };
}

export function timesTruncated({ dropped }: DropCounts): number {
  return dropped?.truncated ?? 0;
}

export function forgetDropped(counts: DropCounts): void {
  counts.dropped = undefined;
}

function end(ending: Ending): Dropped {
  return { kind: 'drop', cause: ending.reason, next: { kind: 'end', ...ending } };
}

/** Leaves out what the API sends but refuses to be sent: blank text, and thinking at the very end. */
export function sendable(content: Block[]): Block[] {
  const blocks = content.filter((block) => block.type !== 'text' || textsOf([block])[0]?.trim());
  return blocks.slice(0, blocks.findLastIndex(({ type }) => type !== 'thinking' && type !== 'redacted_thinking') + 1);
}
