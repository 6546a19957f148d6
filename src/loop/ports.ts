/** What a step is given, what it may ask for, and what it gives back. */
import type { Agent, Effort, Price, Prompt } from '../agent/agent.ts';
import type { Tool } from '../agent/tool.ts';
import type { Message, ToolUse } from '../run/content.ts';
import type { CallOutcome, Container, OpenStep, Reply, ReplyFacts, StepNote } from '../run/journal.ts';
import type { Json, JsonObject } from '../run/json.ts';
import type { EndReason, EndStatus, PendingCall, Run, Totals, WaitReason } from '../run/run.ts';
import type { History } from './history.ts';

export interface ClaimedStep {
  readonly runId: string;
  /** Random. Unlike the id, it never comes back after the run has been deleted. */
  readonly uid: string;
  /** That of the run at the top of its tree, within which a write is made once. For a backlog's row, its id. */
  readonly rootUid: string;
  readonly namespace: string;
  readonly agent: Agent;
  readonly context: JsonObject;
  readonly history: History;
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

/** Today's until the run keeps a reply, and frozen from then on. */
export interface Binding {
  prompt: Prompt;
  model: string;
  effort?: Effort;
}

/** What the limits count. A redrive or a follow-up resets it. */
export interface Counts {
  steps?: number;
  /** The latest steps' hashes. */
  prints?: string[];
  /** Replies dropped since the last kept one, by cause. */
  dropped?: Partial<Record<EndReason, number>>;
  /** A reply that a cap had kept short was cut at this length. */
  cutAt?: number;
  /** Of the prefix that the agent's runs share, for a backlog's forecast. */
  sharedTokens?: number;
  /** Times in a row that a tool's limit has parked the run, and the attempts that its calls had made by then. */
  toolParks?: number;
  attempts?: Record<string, number>;
  /** How often in a row the API has said that the transcript is too long, and the window that it named. */
  overflows?: number;
  window?: number;
  misses?: number;
  rejections?: number;
  workedMs?: number;
  retry?: { attempts: number; waitedMs: number };
  /** The run has been stopped, and has one last turn to say what is unresolved. */
  stopping?: Ending;
}

export interface StepPorts {
  model: Model;
  record: StepRecord;
  /** How long a model that fails is retried. */
  retryMs: number;
  /** A model's, in tokens. */
  windowOf(model: string): number;
}

export interface Model {
  ask(question: Question, signal: AbortSignal): Promise<Answer>;
}

export type ResponseHeaders = Pick<Headers, 'get'>;

export interface Question extends Binding {
  /** Each is the JSON of one message. */
  messages: Buffer[];
  maxTokens: number;
  /** How many tokens the API counted when it last saw the first `messages` of these. */
  counted?: { tokens: number; messages: number };
  /** The agent's own price for this model. */
  price?: Price;
  container?: Container;
  noCalls?: boolean;
  /** The answer is plain text, and nothing will be read from the cache afterwards. */
  lastTurn?: boolean;
  /** Called as a reply begins, with the status 200, or once a refusal has been read. */
  onHeaders?(headers: ResponseHeaders, status?: number): void;
}

export interface ModelReply extends Reply {
  /** A refusal's category and explanation. */
  stopDetails?: { category?: string | null; explanation?: string | null } | null;
  /** The request allowed as many tokens as the model can write. */
  atCeiling: boolean;
}

export type Answer = { kind: 'reply'; reply: ModelReply } | (ModelFault & Spent);

interface Spent {
  partial?: ReplyFacts;
  /** At most this many tokens were written, and billed, that a cut stream never reported. */
  unreportedTokens?: number;
}

export type ModelFault =
  | { kind: 'transient'; message: string }
  | { kind: 'rejected'; reason: EndReason; message: string; window?: number }
  /** For money, or for a Message Batch. */
  | ({ kind: 'wait' } & Waiting)
  /** Ask again at once, which uses no attempt. */
  | { kind: 'continue' }
  | HandBack;

/** Not this run's fault: the step keeps its place and uses no attempt. */
export type HandBack =
  /** `paced`: the fleet held the call back, and the API never saw it. */
  | { kind: 'rate_limited'; model: string; forMs: number; message: string; paced?: true }
  | { kind: 'account_fault'; model: string; ofModel: boolean; message: string }
  | { kind: 'interrupted' };

/** Each method that writes throws if the run has passed to another worker, but for `endWrite`. */
export interface StepRecord {
  saveReply(reply: Reply): Promise<void>;
  saveOutcomes(outcomes: Map<string, CallOutcome>): Promise<void>;
  findWrite(write: Write): Promise<DoneWrite | undefined>;
  beginWrite(write: Write): Promise<WriteState>;
  /** An error means that nothing happened. Gives the outcome that stands, which is an earlier success if there is one. */
  endWrite(write: Write, outcome: CallOutcome, options?: { late: boolean }): Promise<CallOutcome>;
  /** The write did not happen, so it may begin again. */
  forgetWrite(write: Write): Promise<void>;
  /** Safe to repeat, which is how a child is asked after. */
  startChild(request: ChildRequest): Promise<ChildState>;
  anotherWorkerHas(tool: string): Promise<boolean>;
  enterTool(tool: Tool, patienceMs: number): Promise<Permit | Refusal>;
}

/** For one attempt at a tool that has limits. */
export interface Permit {
  kind: 'permit';
  use(execute: () => unknown): unknown;
  returnIfUnused(): void;
}

/** There will be no permit for at least `forMs`. */
export type Refusal = { kind: 'refused'; forMs: number };

export interface Write {
  callId: string;
  key: string;
  /** The key is the tool's own, so it outlives the run. */
  shared: boolean;
  input: Json;
  /** For how long after its first attempt an unfinished write may run again. */
  rerunMs: number;
}

export type WriteState =
  /** `rerun`: an earlier attempt may have happened. */
  | { kind: 'go'; rerun: boolean }
  | { kind: 'unknown' }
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

export interface Waiting {
  reason: WaitReason;
  message: string;
  /** Without it the run has no job until something wakes it. */
  forMs?: number;
  pending?: (PendingCall & { timeoutMs?: number })[];
  /** An exception's text and stack, for the log and the record. */
  detail?: string;
}

export type Next = { kind: 'continue' } | ({ kind: 'wait' } & Waiting) | ({ kind: 'end' } & Ending) | HandBack;

export interface StepOutcome {
  next: Next;
  /** Appending closes the open step. */
  append?: { messages: Message[]; note: StepNote | { type: 'prepared' } };
}
