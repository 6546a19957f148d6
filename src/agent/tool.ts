import { z } from 'zod';
import { check } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { durationSchema, nameSchema } from '../run/names.ts';
import type { Call } from '../run/run.ts';
import { hook, inputSchema, zodSchema } from './schema.ts';

const EFFECTS = ['read', 'idempotent', 'keyed', 'once'] as const;

/**
 * What running a tool twice would do:
 * - `read`: nothing; it only looks.
 * - `idempotent`: no more than running it once, as with setting a field.
 * - `keyed`: no more than running it once, provided that it is given the same `ctx.idempotencyKey`.
 * - `once`: harm. It never runs again by itself.
 */
export type Effect = (typeof EFFECTS)[number];

export interface RunContext<Context = JsonObject> {
  runId: string;
  /** The producer's trusted data. The model never sees it. */
  context: Context;
  /** The run's earlier calls, oldest first. */
  readonly calls: readonly Call[];
  /** Aborted when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

export interface CallContext<Context = JsonObject> extends RunContext<Context> {
  callId: string;
}

export interface ExecuteContext<Context = JsonObject> extends CallContext<Context> {
  /** The same for every attempt at the same write. Hand it to the service. */
  readonly idempotencyKey: string;
  /** Returns at once, and delays the run's next step by that long. The run holds no slot, and the step is no repeat. */
  sleep(ms: number): void;
}

export type Awaitable<Value> = Value | PromiseLike<Value>;

// As a method's type, so that a tool of any input is still a `Tool`.
type Bivariant<Input, Ctx, Result> = { method(input: Input, ctx: Ctx): Result }['method'];

export type Reconciled<Result> = { happened: boolean; result?: Result };

export interface ToolDefinition<Input = unknown, Result = unknown, Context = unknown> {
  name: string;
  /** What the model reads to decide when and how to call it. */
  description: string;
  input: z.ZodType<Input>;
  effect: Effect;
  /** Checks and types `ctx.context`. */
  context?: z.ZodType<Context>;
  /** Names a write across runs, for 90 days. Default: the run and the input. Only for `keyed` and `once`. */
  key?(input: Input, ctx: CallContext<Context>): Awaitable<string>;
  /** The call runs only if this gives `true`. */
  authorize?(input: Input, ctx: CallContext<Context>): Awaitable<boolean>;
  /** Parks the run until a person approves or denies the call. Anything but `false` asks. Default: false. */
  needsApproval?: boolean | Bivariant<Input, CallContext<Context>, Awaitable<boolean>>;
  /** Then the call is denied. Default: it waits for ever. */
  approvalTimeoutMs?: number;
  execute(input: Input, ctx: ExecuteContext<Context>): Awaitable<Result>;
  /**
   * Asks the service about a write whose outcome is unknown. `happened: false` runs it again, so say that only if
   * it no longer can happen. If this throws or gives nothing, the run waits for a person.
   */
  reconcile?(input: Input, ctx: ExecuteContext<Context>): Awaitable<Reconciled<NoInfer<Result>> | undefined>;
  /** Once it succeeds, its result completes the run, with no further model call. Default: false. */
  ends?: boolean;
  /** What the model sees of the result. The record keeps all of it. */
  toModel?(result: Result): unknown;
  /** For each attempt, and for each check. Default: 30,000. */
  timeoutMs?: number;
  /** Asking again and again is this tool's purpose, so it never counts as a repeat. Default: false. */
  polls?: boolean;
  /** The most attempts that run at once in the whole fleet, among the tools of this name. Default: no limit. */
  concurrency?: number;
  /** At most `max` attempts begin in any `perMs`, in the whole fleet. Default: no limit. */
  rateLimit?: { max: number; perMs: number };
}

export interface Tool<Input = unknown, Result = unknown, Context = unknown>
  extends ToolDefinition<Input, Result, Context> {
  timeoutMs: number;
  /** The tool as the API is told of it. */
  spec: ToolSpec;
  /** Set by `subagent`. */
  child?: { name: string };
  /** Added by `defineAgent`. */
  builtIn?: boolean;
  /** The API runs it. */
  server?: boolean;
  /** Its effect is not known, so it is guarded as `once` is, but no call is answered from another. */
  keyedByCall?: boolean;
}

export interface ToolSpec {
  name: string;
  /** A server tool has neither, but fields of its own. */
  description?: string;
  input_schema?: JsonObject;
}

// Strict, so that a misspelt `authorize` is an error and not an open door.
const toolSchema = z
  .strictObject({
    name: nameSchema,
    description: z.string().regex(/\S/, 'say what the tool does'),
    input: inputSchema,
    effect: z.enum(EFFECTS),
    context: zodSchema.optional(),
    key: hook.optional(),
    authorize: hook.optional(),
    needsApproval: z.union([z.boolean(), hook], 'expected true, false or a function').optional(),
    approvalTimeoutMs: z.int().positive().optional(),
    execute: hook,
    reconcile: hook.optional(),
    ends: z.boolean().optional(),
    toModel: hook.optional(),
    timeoutMs: durationSchema.default(30_000),
    polls: z.boolean().optional(),
    concurrency: z.int().positive().optional(),
    rateLimit: z.strictObject({ max: z.int().positive(), perMs: z.int().positive() }).optional(),
    // So that a tool can be made from another, by spreading it.
    spec: z.unknown().optional(),
    child: z.unknown().optional(),
    builtIn: z.boolean().optional(),
    keyedByCall: z.boolean().optional(),
  })
  .refine((tool) => !tool.key || isGuarded(tool), { path: ['key'], error: 'only a "keyed" or "once" tool has a key' })
  .refine((tool) => !tool.reconcile || isGuarded(tool), {
    path: ['reconcile'],
    error: 'only a "keyed" or "once" tool has one',
  });

export function defineTool<Input, Result, Context = JsonObject>(
  definition: ToolDefinition<Input, Result, Context>,
): Tool<Input, Result, Context> {
  const subject = `The tool ${JSON.stringify(definition?.name ?? '')}`;
  const { name, description, input, timeoutMs } = check(toolSchema, definition, subject);
  return { ...definition, timeoutMs, spec: { name, description, input_schema: input } };
}

/** Whether the tool's calls are recorded before they start, so that none is made twice. */
export function isGuarded({ effect }: { effect: Effect }): boolean {
  return effect === 'keyed' || effect === 'once';
}
