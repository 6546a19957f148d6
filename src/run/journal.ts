/**
 * A run's journal is one append-only list of JSON entries. Messages are stored exactly as they are sent. Every
 * other entry is a note, which explains the messages since the note before it and repeats nothing that they hold.
 */

import type { Json, JsonObject } from '../base/json.ts';
import {
  type Block,
  type Content,
  isToolUse,
  type Message,
  plainText,
  type ToolUse,
  textsOf,
  toContent,
} from './content.ts';
import type { Call, CallError, Decision, Reason, RunEvent, Status, Step, Usage } from './run.ts';

export type Note = { at: number } & (
  | { type: 'goal'; goal: Json }
  | { type: 'status'; status: Status; reason?: Reason; message?: string; detail?: string }
  | StepNote
  | { type: 'prepared' }
  | { type: 'message' }
  | { type: 'restart' }
);

/** What a reply was and cost, whether or not it was kept. */
export interface ReplyFacts {
  model: string;
  stopReason: string | null;
  usage: Usage;
  costUsd: number | null;
  ms: number;
  container?: Container;
}

/** Where the API ran code, and keeps its files. */
export interface Container {
  id: string;
  expires_at: string;
}

export interface StepNote extends ReplyFacts {
  type: 'step';
  number: number;
  worker?: string;
  dropped?: string;
  /** One for each `tool_use` block, in order. */
  calls?: CallNote[];
}

/** The `dropped` of a turn whose summary, the message before the note, starts a new transcript. */
export const SUMMARY = 'summary';

export interface CallNote {
  ms?: number;
  result?: Json;
  /** Set in place of `result` when the model saw all of it, as it is or as JSON text. */
  seen?: 'as_is' | 'as_json';
  error?: CallError;
  repeat?: number;
  replayed?: true;
  reconciled?: true;
  decisions?: (Omit<Decision, 'at'> & { at: number })[];
  doubt?: string;
  child?: string;
  /** All the text that the model may see, when it was shown less; `true` when that is the text of `result`. */
  whole?: string | true;
  /** The tool asked that the next step wait this long. */
  sleepMs?: number;
}

/** What has been said about a call of the open step, apart from its outcome. */
export interface Marks extends Pick<CallNote, 'decisions' | 'doubt' | 'child'> {
  /** The input that a person has been asked to approve. */
  asked?: JsonObject;
}

export function withMarks(outcome: CallOutcome, marks?: Marks): CallOutcome {
  return marks
    ? { ...outcome, decisions: marks.decisions, doubt: marks.doubt, child: outcome.child ?? marks.child }
    : outcome;
}

/** How a call came out. `shown` is missing for an error, and for a result that no worker has projected yet. */
export interface CallOutcome extends Omit<CallNote, 'seen'> {
  shown?: Content;
  /** Said to the model after the result. */
  remark?: string;
}

export interface Reply extends ReplyFacts {
  content: Block[];
}

/** A step whose reply is saved, and some of whose calls may have run. */
export interface OpenStep {
  reply: Reply;
  outcomes: Map<string, CallOutcome>;
  /** The keys of the writes that began and have no outcome, by call id. */
  intents: Map<string, string>;
  marks: Map<string, Marks>;
  /** The run is to go on from elsewhere, so the calls that are left are closed and not run. */
  abandoned: boolean;
}

/** The events in `entries`, which start at index `first` of the journal, just after a note. */
export function readEvents(entries: Buffer[], first: number): RunEvent[] {
  const events: RunEvent[] = [];
  let messages: Message[] = [];
  for (const [offset, bytes] of entries.entries()) {
    const entry: Message | Note = JSON.parse(bytes.toString());
    if ('role' in entry) {
      messages.push(entry);
      continue;
    }
    const stamp = { id: first + offset, at: new Date(entry.at).toISOString() };
    if (entry.type === 'step') events.push({ ...stamp, type: 'step', step: readStep(entry, messages) });
    else if (entry.type === 'status') events.push({ reason: null, message: null, ...entry, ...stamp });
    else if (entry.type === 'prepared')
      events.push({ ...stamp, type: 'prepared', opening: messages[0]?.content ?? null });
    else if (entry.type === 'message')
      events.push({ ...stamp, type: 'message', text: textsOf(messages[0]?.content ?? []).join('') });
    else events.push({ ...entry, ...stamp });
    messages = [];
  }
  return events;
}

export function readOpenStep({ reply, outcomes, marks }: OpenStep, number: number): Step {
  const calls = reply.content.filter(isToolUse).map(({ id }) => withMarks(outcomes.get(id) ?? {}, marks.get(id)));
  return readStep({ ...reply, type: 'step', number, calls }, [{ role: 'assistant', content: reply.content }]);
}

function readStep(note: StepNote, [reply, results]: Message[]): Step {
  const blocks = reply?.role === 'assistant' ? reply.content : [];
  const shown = (index: number): Content | null => (results?.content[index]?.content as Content | undefined) ?? null;
  return {
    number: note.number,
    model: note.model,
    stopReason: note.stopReason,
    dropped: note.dropped ?? null,
    summary: note.dropped === SUMMARY && reply ? plainText(reply.content) : null,
    text: textsOf(blocks).join(''),
    calls: blocks.filter(isToolUse).map((use, index) => readCall(use, note.number, note.calls?.[index], shown(index))),
    usage: note.usage,
    costUsd: note.costUsd,
    durationMs: note.ms,
    worker: note.worker ?? null,
  };
}

export function readCall(use: ToolUse, step: number, note: CallNote = {}, shown: Content | null = null): Call {
  const seenResult = note.seen === 'as_json' ? JSON.parse(shown as string) : shown;
  const decisions = (note.decisions ?? []).map((decision) => ({
    ...decision,
    at: new Date(decision.at).toISOString(),
  }));
  const call: Call = {
    callId: use.id,
    tool: use.name,
    input: use.input,
    step,
    result: note.seen ? seenResult : (note.result ?? null),
    shown,
    error: note.error ?? null,
    durationMs: note.ms ?? null,
    repeat: note.repeat ?? null,
    replayed: note.replayed ?? false,
    reconciled: note.reconciled ?? false,
    decision: decisions.at(-1) ?? null,
    decisions,
    doubt: note.doubt ?? null,
    childId: note.child ?? null,
  };
  return note.whole ? Object.defineProperty(call, WHOLE, { value: note.whole }) : call;
}

// Hidden, so that a large result is not sent twice to whoever lists the calls.
const WHOLE = Symbol.for('stepherd.whole');

/** The uncut text of what the model was shown of a call. */
export function wholeText(call: Call): string {
  const whole = (call as { [WHOLE]?: CallNote['whole'] })[WHOLE];
  return whole === true ? plainText(toContent(call.result)) : (whole ?? plainText(call.shown ?? ''));
}
