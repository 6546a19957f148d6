/** From what a tool returned to what the record keeps and the model sees. */
import type { Tool } from '../../agent/tool.ts';
import { type Json, toJson } from '../../base/json.ts';
import { formatBytes, LIMITS } from '../../base/limits.ts';
import { type Block, type Content, type Message, plainText, type ToolUse, toContent } from '../../run/content.ts';
import type { CallNote, CallOutcome } from '../../run/journal.ts';
import { cut, fairShare, MARKER } from '../transcript/cutting.ts';
import { attemptToEnd, type CallSite } from '../user-code/attempt.ts';
import { describeFailure } from './call-errors.ts';

export interface Answered {
  use: ToolUse;
  outcome: CallOutcome;
}

type Projector = Pick<Tool, 'effect' | 'toModel' | 'timeoutMs'>;
const AS_IT_IS: Projector = { effect: 'once', timeoutMs: 30_000 };

/** Turns a result into JSON, and into what the model sees. Nothing that fails here makes a write look as if it had. */
export async function project(value: unknown, tool: Projector = AS_IT_IS, site?: CallSite): Promise<CallOutcome> {
  let result: Json = null;
  if (typeof value === 'string' && !tool.toModel) {
    result = value.toWellFormed();
    return keep(result, result);
  }

  const normalise = async (): Promise<Content> => {
    result = toJson(value);
    return toContent(tool.toModel ? toJson(await tool.toModel(value)) : result);
  };
  const projected = await attemptToEnd(site, normalise, tool.timeoutMs);
  if (projected.kind === 'returned') return keep(result, projected.value);

  if (tool.effect === 'read') {
    return { result: cutToStore(result), error: describeFailure(projected) };
  }
  return keep(result, 'The call succeeded, but its result could not be shown.');
}

function keep(result: Json, content: Content): CallOutcome {
  const blank = typeof content === 'string' && (!/\S/.test(content) || (result === null && content === 'null'));
  if (blank) return { result: cutToStore(result), shown: 'The call succeeded and returned nothing.' };
  const outcome = { result: cutToStore(result), shown: cut(content, LIMITS.shownCharsPerCall) };
  return outcome.shown === content ? outcome : { ...outcome, whole: wholeOf(content, outcome.result) };
}

function wholeOf(content: Content, result: Json): CallNote['whole'] {
  const text = cutToStore(plainText(content)) as string;
  return text === plainText(toContent(result)) || text;
}

function cutToStore(result: Json): Json {
  const text = typeof result === 'string' ? result : JSON.stringify(result);
  const bytes = Buffer.byteLength(text);
  const most = LIMITS.storedResultBytes;
  if (bytes <= most) return result;
  const start = Buffer.from(text.slice(0, most)).toString('utf8', 0, most - 100);
  return `${start}\n[Cut: the result had ${formatBytes(bytes)}, and ${formatBytes(most)} is kept.]`;
}

/** One result for each call, in call order, in one message, and the notes that go with it. */
export function presentResults(answered: Answered[]): { message: Message; notes: CallNote[] } {
  const lengths = answered.map(({ outcome }) => plainText(present(outcome, Number.POSITIVE_INFINITY)).length);
  const share = fairShare(lengths, LIMITS.shownCharsPerStep);
  const contents = answered.map(({ outcome }) => present(outcome, share));
  const blocks = answered.map(({ use, outcome }, index): Block => {
    const block = { type: 'tool_result', tool_use_id: use.id, content: contents[index] };
    return outcome.error ? { ...block, is_error: true } : block;
  });
  const notes = answered.map(({ outcome }, index) => {
    const { shown, whole, result = null } = outcome;
    const cutHere = shown !== undefined && !whole && (lengths[index] as number) > share;
    return toNote(cutHere ? { ...outcome, whole: wholeOf(shown, result) } : outcome, contents[index] as Content);
  });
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
    return JSON.stringify({
      ...bare,
      message: message.slice(0, Math.max(mostChars - JSON.stringify(bare).length, 0)).toWellFormed() + MARKER,
    });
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
