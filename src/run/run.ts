import type { Json, JsonObject } from '../base/json.ts';
import type { Block, Content } from './content.ts';

const END_STATUSES = ['completed', 'escalated', 'refused', 'failed', 'cancelled'] as const;
export const STATUSES = ['queued', 'running', 'waiting', ...END_STATUSES] as const;
export type EndStatus = (typeof END_STATUSES)[number];
export type Status = (typeof STATUSES)[number];

export const NEEDS_A_PERSON = ['approval', 'outcome_unknown', 'budget'] as const;
/** A run that waits for one of these comes back again and again, to see whether it can go on. */
export const POLLED_WAITS = ['retry', 'key_in_use', 'tool_limit', 'tool_elsewhere', 'cap_in_use'] as const;
export type WaitReason =
  | (typeof NEEDS_A_PERSON)[number]
  | (typeof POLLED_WAITS)[number]
  | 'batch'
  | 'paused'
  | 'children'
  | 'delayed'
  | 'sleep';
export type EndReason =
  | 'end_turn'
  | 'ending_tool'
  | 'escalation'
  | 'cancelled'
  | 'refusal'
  | 'repeated_calls'
  | 'max_steps'
  | 'max_usd'
  | 'unknown_price'
  | 'timeout'
  | 'invalid_goal'
  | 'invalid_context'
  | 'prepare_failed'
  | 'tool_not_called'
  | 'invalid_output'
  | 'unverified'
  | 'verify_failed'
  | 'truncated'
  | 'empty_reply'
  | 'invalid_reply'
  | 'context_window'
  | 'unknown_stop_reason'
  | 'request_rejected'
  | 'model_unavailable'
  | 'crash_loop'
  | 'internal_error';
/** Stable codes. More may come. */
export type Reason = WaitReason | EndReason;

/** Tokens, under the API's names. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
}

export const NO_USAGE: Readonly<Usage> = {
  input_tokens: 0,
  output_tokens: 0,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
};

export function addUsage(sum: Usage, more: Partial<Record<keyof Usage, number | null>>): Usage {
  return {
    input_tokens: sum.input_tokens + (more.input_tokens ?? 0),
    output_tokens: sum.output_tokens + (more.output_tokens ?? 0),
    cache_creation_input_tokens: sum.cache_creation_input_tokens + (more.cache_creation_input_tokens ?? 0),
    cache_read_input_tokens: sum.cache_read_input_tokens + (more.cache_read_input_tokens ?? 0),
  };
}

/** The API's `input_tokens` leaves out what was read from the cache or written to it. */
export function allInputTokens(usage: Usage): number {
  return usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
}

export interface Totals {
  /** Replies kept, over the run's whole life. */
  steps: number;
  toolErrors: number;
  usage: Usage;
  /** `null` when a model's price is not known. */
  costUsd: number | null;
}

export const NO_TOTALS: Readonly<Totals> = { steps: 0, toolErrors: 0, usage: NO_USAGE, costUsd: 0 };

export interface Run extends Totals {
  id: string;
  agent: string;
  /** The group that its goal named. */
  group: string | null;
  status: Status;
  /** Why it waits or ended. */
  reason: Reason | null;
  /** The reason, for a person. */
  message: string | null;
  /** The answer of a completed run. */
  output: Json;
  /** What a stopped agent says that it left undone. */
  unresolved: string | null;
  /** The calls that wait for a person. */
  pending: PendingCall[];
  /** Follow-ups that have not reached the transcript yet. */
  unread: number;
  /** The run that started this one as a sub-agent. */
  parentId: string | null;
  /** How many it has started. `costUsd` includes each, from when it ends; the other totals do not. */
  children: number;
  createdAt: string;
  /** When the status last changed. */
  updatedAt: string;
}

export interface PendingCall {
  callId: string;
  tool: string;
  input: JsonObject;
  reason: 'approval' | 'outcome_unknown';
  /** From 1. It rises when a call runs again and is unknown again, and an answer belongs to one attempt. */
  attempt: number;
  /** Set when the call is that of a sub-agent: its run's id. */
  runId?: string;
}

export interface Call {
  /** The id of the `tool_use` block. */
  callId: string;
  tool: string;
  input: JsonObject;
  step: number;
  /** All that the tool returned. */
  result: Json;
  /** What the model saw; `null` until the step ends. */
  shown: Content | null;
  error: CallError | null;
  durationMs: number | null;
  /** From 3, how many times in a row the same calls have been made. */
  repeat: number | null;
  /** The write had been done before, so it was answered with the first result. */
  replayed: boolean;
  /** The tool's `reconcile` found that it had happened. */
  reconciled: boolean;
  /** The latest of `decisions`. */
  decision: Decision | null;
  decisions: Decision[];
  /** The text and stack of an exception that left its outcome unknown. */
  doubt: string | null;
  /** The run of the sub-agent that it started. */
  childId: string | null;
}

export interface Decision {
  kind: 'approved' | 'denied' | 'happened' | 'not_happened';
  by: string | null;
  reason: string | null;
  at: string;
}

export interface CallError {
  code: string;
  message: string;
  retryable: boolean;
  fields: string[];
  /** An exception's text and stack, which the model never sees. */
  detail?: string;
}

/** One reply of the model and its calls. */
export interface Step {
  /** A dropped reply has the number of the step that it was meant for. */
  number: number;
  model: string;
  stopReason: string | null;
  /** Why the reply is not in the transcript, if it is not. */
  dropped: string | null;
  /** Set on the turn that summarised the transcript: what followed the goal in the new one. */
  summary: string | null;
  text: string;
  calls: Call[];
  usage: Usage;
  costUsd: number | null;
  /** The time that the model took. */
  durationMs: number;
  /** The id of the worker that finished it; `null` while it is under way. */
  worker: string | null;
}

/** A run's story. `id` rises, and reading can resume after any of them. */
export type RunEvent = { id: number; at: string } & (
  | { type: 'goal'; goal: Json }
  | { type: 'status'; status: Status; reason: Reason | null; message: string | null; detail?: string }
  | { type: 'step'; step: Step }
  | { type: 'prepared'; opening: Block[] | null }
  | { type: 'message'; text: string }
  | { type: 'restart' }
);

export interface DeadLetter {
  /** For a failed run, the run's. */
  id: string;
  /** A run that failed, a goal that could not become one, or a webhook that could not be delivered. */
  kind: 'run' | 'goal' | 'webhook';
  /** `-` for a goal that names none. */
  agent: string;
  reason: string;
  message: string;
  failedAt: string;
  /** The goal as given, `context` and all, or the webhook's body: JSON, or else its text. In a list, up to 16 KB. */
  payload?: Json;
  /** The payload in short, without its `context`, and so fit to show. */
  preview?: string;
}

export interface Page<Item> {
  items: Item[];
  /** Pass it back for the next page; `null` on the last. */
  cursor: string | null;
}

export function hasEnded({ status }: Pick<Run, 'status'>): boolean {
  return (END_STATUSES as readonly string[]).includes(status);
}

export function needsPerson({ status, reason }: Pick<Run, 'status' | 'reason'>): boolean {
  return status === 'waiting' && (NEEDS_A_PERSON as readonly unknown[]).includes(reason);
}
