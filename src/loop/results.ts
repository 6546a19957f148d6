/** From what a tool returned to what the record keeps and the model sees. */
import type { Tool } from '../agent/tool.ts';
import { type Block, type Content, type Message, type ToolUse, toContent } from '../run/content.ts';
import type { CallNote, CallOutcome } from '../run/journal.ts';
import { type Json, toJson } from '../run/json.ts';
import { formatBytes, LIMITS } from '../run/limits.ts';
import { attempt } from './attempt.ts';
import { describeFailure } from './call-errors.ts';

export interface Answered {
  use: ToolUse;
  outcome: CallOutcome;
}

type Projector = Pick<Tool, 'effect' | 'toModel' | 'timeoutMs'>;
const AS_IT_IS: Projector = { effect: 'once', timeoutMs: 30_000 };

/** Normalises a result and projects it. Nothing that goes wrong here makes a write look as if it failed. */
export async function project(value: unknown, tool: Projector = AS_IT_IS): Promise<CallOutcome> {
  let result: Json = null;
  if (typeof value === 'string' && !tool.toModel) {
    result = value.toWellFormed();
    return keep(result, result);
  }

  const normalise = async (): Promise<Content> => {
    result = toJson(value);
    return toContent(tool.toModel ? toJson(await tool.toModel(value)) : result);
  };
  const projected = await attempt(normalise, tool.timeoutMs);
  if (projected.kind === 'returned') return keep(result, projected.value);

  if (tool.effect === 'read') {
    return { result: cutToStore(result), error: describeFailure(projected) };
  }
  return keep(result, 'The call succeeded, but its result could not be shown.');
}

function keep(result: Json, content: Content): CallOutcome {
  const blank = typeof content === 'string' && (!/\S/.test(content) || (result === null && content === 'null'));
  const shown = blank ? 'The call succeeded and returned nothing.' : cut(content, LIMITS.shownCharsPerCall);
  return { result: cutToStore(result), shown };
}

function cutToStore(result: Json): Json {
  const text = typeof result === 'string' ? result : JSON.stringify(result);
  const bytes = Buffer.byteLength(text);
  if (bytes <= LIMITS.storedResultBytes) return result;
  const start = Buffer.from(text.slice(0, LIMITS.storedResultBytes)).toString(
    'utf8',
    0,
    LIMITS.storedResultBytes - 100,
  );
  return `${start}\n[Cut: the result had ${formatBytes(bytes)}, and ${formatBytes(LIMITS.storedResultBytes)} is kept.]`;
}

/** One result for each call, in call order, in one message, and the notes that go with it. */
export function presentResults(answered: Answered[]): { message: Message; notes: CallNote[] } {
  const share = fairShare(answered.map(({ outcome }) => charsIn(present(outcome, Number.POSITIVE_INFINITY))));
  const contents = answered.map(({ outcome }) => present(outcome, share));
  const blocks = answered.map(({ use, outcome }, index): Block => {
    const block = { type: 'tool_result', tool_use_id: use.id, content: contents[index] };
    return outcome.error ? { ...block, is_error: true } : block;
  });
  const notes = answered.map(({ outcome }, index) => toNote(outcome, contents[index] as Content));
  return { message: { role: 'user', content: blocks }, notes };
}

function present({ shown = '', error, remark }: CallOutcome, mostChars: number): Content {
  if (error) {
    const { code, message, retryable, fields } = error;
    const whole = { code, message, retryable, fields, warning: remark };
    const json = JSON.stringify(whole);
    if (json.length <= Math.min(mostChars, LIMITS.shownCharsPerCall)) return json;
    // Cut inside, so that it is still JSON.
    const bare = { ...whole, message: MARKER, fields: [] };
    return JSON.stringify({ ...bare, message: cut(message, mostChars - JSON.stringify(bare).length) });
  }
  const content = cut(shown, mostChars);
  if (!remark) return content;
  // Inside the result: after an open server call, the API allows nothing else in this message.
  return typeof content === 'string'
    ? `${content}\n\n[${remark}]`
    : [...content, { type: 'text', text: `[${remark}]` }];
}

function toNote({ shown: _shown, remark: _remark, result, ...note }: CallOutcome, content: Content): CallNote {
  if (result === undefined) return note;
  if (result === content) return { ...note, seen: 'as_is' };
  if (
    typeof result !== 'string' &&
    JSON.stringify(result) === (Array.isArray(content) ? JSON.stringify(content) : content)
  ) {
    return { ...note, seen: Array.isArray(content) ? 'as_is' : 'as_json' };
  }
  return { ...note, result };
}

/** The length to cut results to so that together they fit a step. Short ones leave their share to the long. */
function fairShare(lengths: number[]): number {
  let left: number = LIMITS.shownCharsPerStep;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

/** Text counts, wherever it is; images and PDFs do not. */
function charsIn(content: Content): number {
  return typeof content === 'string' ? content.length : content.reduce((sum, block) => sum + textIn(block).length, 0);
}

function textIn(block: Block): string {
  const source = block.source as { type: string; data: string } | undefined;
  return source?.type === 'text' ? source.data : ((block.text as string | undefined) ?? '');
}

const MARKER = '\n[Cut: the rest of this result is too long to show.]';
const MOST_MEDIA_CHARS = LIMITS.storedResultBytes;

function cut(content: Content, mostChars: number): Content {
  if (typeof content === 'string') {
    return content.length <= mostChars
      ? content
      : content.slice(0, Math.max(mostChars - MARKER.length, 0)).toWellFormed() + MARKER;
  }
  const blocks: Block[] = [];
  let textLeft = mostChars;
  let mediaLeft = MOST_MEDIA_CHARS;
  for (const block of content) {
    const text = textIn(block);
    mediaLeft -= (block.source as { data?: string } | undefined)?.data?.length ?? 0;
    if (text.length > textLeft) return [...blocks, { type: 'text', text: cut(text, textLeft) }];
    if (mediaLeft < 0) return [...blocks, { type: 'text', text: MARKER }];
    textLeft -= text.length;
    blocks.push(block);
  }
  return blocks;
}
