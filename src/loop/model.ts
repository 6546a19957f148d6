/** The model, as a step sees it: what it is asked, and every way in which it can answer. */
import type { Effort, Price, Prompt } from '../agent/agent.ts';
import type { Container, Reply, ReplyFacts } from '../run/journal.ts';
import type { EndReason, PendingCall, WaitReason } from '../run/run.ts';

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
  /** The API's count of the PDFs in a message. */
  pdfTokens?: Map<Buffer, number>;
  /** For server tools: what the passes after the first may cost, and the least with which the call is worth making. */
  passes?: { budgetUsd: number; leastUsd: number };
  /** The run's dollar limit has lowered `maxTokens`. */
  isShortened?: boolean;
  /** The agent's own price for this model. */
  price?: Price;
  container?: Container;
  noCalls?: boolean;
  /** The answer is plain text, and nothing will be read from the cache afterwards. */
  lastTurn?: boolean;
  /** Called as a reply begins, with the status 200, or once a refusal has been read. */
  onHeaders?(headers: ResponseHeaders, status?: number): void;
}

export interface Billed extends ReplyFacts {
  /** What the limits count in place of a `costUsd` that is unknown. */
  assumedUsd?: number;
}

export interface ModelReply extends Reply, Billed {
  /** A refusal's category and explanation. */
  stopDetails?: { category?: string | null; explanation?: string | null } | null;
  /** The request allowed as many tokens as the model can write. */
  atCeiling: boolean;
}

export type Answer = { kind: 'reply'; reply: ModelReply } | (ModelFault & Spent);

interface Spent {
  partial?: Billed;
  /** At most this much more was billed, which the call never reported. */
  unseenUsd?: number;
  /** The stream was cut because its server tools needed this much, which is more than their budget. */
  neededUsd?: number;
}

export type ModelFault =
  | { kind: 'transient'; message: string }
  | { kind: 'rejected'; reason: EndReason; message: string; window?: number }
  /** The run waits for money, or for a Message Batch. */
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

/** What a run's requests are built from. It follows the deployed agent until the first kept reply, then is frozen. */
export interface Binding {
  prompt: Prompt;
  model: string;
  effort?: Effort;
}

export interface Waiting {
  reason: WaitReason;
  message: string;
  /** How long to wait. Without this, the run has no job until something wakes it. */
  forMs?: number;
  pending?: (Omit<PendingCall, 'attempt'> & { timeoutMs?: number })[];
  /** An exception's text and stack, for the log and the record. */
  detail?: string;
}
