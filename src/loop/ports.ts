/** What a step is given, what it may ask for, and what it gives back. */
import type { Agent } from '../agent/agent.ts';
import type { Namesakes } from '../agent/namesakes.ts';
import type { Tool } from '../agent/tool.ts';
import type { Json, JsonObject } from '../base/json.ts';
import type { Message, ToolUse } from '../run/content.ts';
import type { CallOutcome, OpenStep, Reply, StepNote } from '../run/journal.ts';
import type { EndReason, EndStatus, Run, Totals } from '../run/run.ts';
import type { Binding, HandBack, Model, Waiting } from './model.ts';
import type { Transcript } from './transcript/transcript.ts';

export interface ClaimedStep {
  readonly runId: string;
  /** Random. Unlike the id, it never comes back after the run has been deleted. */
  readonly uid: string;
  /** The uid of the top run of its tree, or a backlog row's run id. Within a tree, each write is made once. */
  readonly rootUid: string;
  /** What tells apart the different tools of its tree that share a name. Fixed when the tree's first child starts. */
  readonly namesakes: Namesakes;
  readonly namespace: string;
  readonly agent: Agent;
  readonly context: JsonObject;
  readonly transcript: Transcript;
  readonly open?: OpenStep;
  /** Aborts the model and the reads, never a write. */
  readonly signal: AbortSignal;
  readonly aroundCall?: AroundCall;
  // The step updates these three, and each save stores them.
  binding: Binding;
  readonly totals: Totals;
  readonly counts: Counts;
}

/** Wraps each attempt at a tool's `execute`, whose signal it is given. */
export type AroundCall = (use: ToolUse, signal: AbortSignal, execute: () => unknown) => unknown;

/**
 * What a run's limits have counted so far: one flat JSON object, which a redrive or a follow-up empties. It is opaque
 * here. Each field is declared in an interface named `…Counts` by the one module that uses it, and other modules go
 * through that module's functions. Runs in flight hold these fields, so their names must not change.
 */
export type Counts = object;

export interface StepPorts {
  model: Model;
  record: StepRecord;
  /** How long a model that fails is retried. */
  retryMs: number;
  /** A model's context window, in tokens. */
  windowOf(model: string): number;
}

/** What a step saves as it goes. Once another worker has the run, each method that writes throws, except `endWrite`. */
export interface StepRecord {
  saveReply(reply: Reply): Promise<void>;
  saveOutcomes(outcomes: Map<string, CallOutcome>): Promise<void>;
  /** False if a fail-over could still lose the run, so that no write may start. */
  mayWrite(): Promise<boolean>;
  findWrite(write: Write): Promise<DoneWrite | undefined>;
  beginWrite(write: Write): Promise<WriteState>;
  /** An error means that nothing happened. Gives the outcome that stands, which is an earlier success if there is one. */
  endWrite(write: Write, outcome: CallOutcome, options?: { late: boolean }): Promise<CallOutcome>;
  /** The write did not happen, so it may begin again. */
  forgetWrite(write: Write): Promise<void>;
  /** Starts the child unless it has been started, and says how it stands. */
  startChild(request: ChildRequest): Promise<ChildState>;
  anotherWorkerHas(tool: string): Promise<boolean>;
  enterTool(tool: Tool, patienceMs: number): Promise<Permit | Refusal>;
}

/** Permission for one attempt at a tool that has limits. */
export interface Permit {
  kind: 'permit';
  use(execute: () => unknown): unknown;
  returnIfUnused(): void;
}

/** There will be no permit for at least `forMs`. */
export type Refusal = { kind: 'refused'; forMs: number };

export interface Write {
  callId: string;
  /** The idempotency key. If the ledger knows the call as an earlier write, that write's key replaces it. */
  key: string;
  /** Other ways in which the ledger may know it. A tool's own key has none. */
  aliases?: Aliases;
  /** The key is the tool's own, so it outlives the run. */
  shared: boolean;
  input: Json;
  /** For how long after its first attempt an unfinished write may run again. */
  rerunMs: number;
}

export interface Aliases {
  /** A hash of what the model sent. */
  sent: string;
  /** Format 1 stored no such hash, so its writes are found by these: the run's earlier calls that sent the same. */
  sameCalls: string[];
  /** The key that format 1 gave an input which is not plain JSON. */
  formerKey?: string;
  /** That key held all of the input, so that two different writes did not share it. */
  formerKeyIsExact: boolean;
}

export type WriteState =
  /** `rerun`: an earlier attempt may have happened. */
  | { kind: 'go'; key: string; rerun: boolean }
  | { kind: 'unknown'; key: string }
  | { kind: 'in_use'; runId: string; forMs: number }
  /** The run has been cancelled. */
  | { kind: 'interrupted' }
  | DoneWrite;

/** `input` and `outcome` are gone once the run that made the write has been deleted. */
export interface DoneWrite {
  kind: 'done';
  byThisCall: boolean;
  input?: Json;
  outcome?: CallOutcome;
}

export interface ChildRequest {
  id: string;
  callId: string;
  agent: string;
  goal: Json;
  /** From the deployed agent. They are stored only when a tree starts its first child. */
  namesakes: Namesakes;
}

export type ChildState =
  | { kind: 'working' }
  | { kind: 'interrupted' }
  | { kind: 'refused'; message: string }
  | ({ kind: 'ended' } & Pick<Run, 'status' | 'reason' | 'message' | 'output' | 'unresolved'>);

export interface Ending {
  status: EndStatus;
  reason: EndReason;
  message?: string;
  output?: Json;
  unresolved?: string;
  /** An exception's text and stack, for the log and the record. */
  detail?: string;
}

export type Next = { kind: 'continue' } | ({ kind: 'wait' } & Waiting) | ({ kind: 'end' } & Ending) | HandBack;

export interface StepOutcome {
  next: Next;
  /** Appending closes the open step. */
  append?: { messages: Message[]; note: StepNote | { type: 'prepared' } };
}
