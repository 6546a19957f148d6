/** What the API answers. Each `satisfies` fails to compile when the client's type gains a field that is missing here. */
import { z } from 'zod';
import type { Json } from '../../base/json.ts';
import { LIMITS } from '../../base/limits.ts';
import type { RunTree } from '../../client/reader.ts';
import type { Block } from '../../run/content.ts';
import { type Call, type Reason, type Run, type RunEvent, STATUSES } from '../../run/run.ts';
import type { Problem } from '../problems.ts';

export const timeSchema = z.iso.datetime();
export const jsonSchema = z.unknown().refine((value) => value !== undefined) as z.ZodType<Json>;
const jsonObject = z.record(z.string(), jsonSchema);
const blocks = z.array(z.looseObject({ type: z.string() })) satisfies z.ZodType<Block[]>;
const text = z.string().nullable();
const status = z.enum(STATUSES);
const reason = (z.string() as z.ZodType<Reason>).nullable().describe('A stable code. More may come.');
const costUsd = z.number().nullable();

const usage = z
  .object({
    input_tokens: z.int(),
    output_tokens: z.int(),
    cache_creation_input_tokens: z.int(),
    cache_read_input_tokens: z.int(),
  })
  .meta({ id: 'Usage' });

const asked = { callId: z.string(), tool: z.string(), input: jsonObject };

export const runSchema = z
  .object({
    id: z.string(),
    agent: z.string(),
    group: text,
    status,
    reason,
    message: text,
    output: jsonSchema,
    unresolved: text,
    pending: z.array(
      z.object({
        ...asked,
        reason: z.enum(['approval', 'outcome_unknown']),
        attempt: z.int().describe('Which attempt at the call this is, from 1. Send it back when you resolve the call.'),
        runId: z.string().optional().describe('The run of the sub-agent whose call it is.'),
      }),
    ),
    unread: z.int(),
    parentId: z.string().nullable(),
    children: z.int(),
    steps: z.int(),
    toolErrors: z.int(),
    usage,
    costUsd,
    createdAt: timeSchema,
    updatedAt: timeSchema,
  })
  .meta({ id: 'Run' }) satisfies z.ZodType<Run>;

export const treeSchema: z.ZodType<RunTree> = z
  .object({ run: runSchema, children: z.array(z.lazy(() => treeSchema)) })
  .meta({ id: 'RunTree' });

const decision = z.object({
  kind: z.enum(['approved', 'denied', 'happened', 'not_happened']),
  by: text,
  reason: text,
  at: timeSchema,
});

const callError = z.object({
  code: z.string(),
  message: z.string(),
  retryable: z.boolean(),
  fields: z.array(z.string()),
});

const publicCall = z.object({
  ...asked,
  step: z.int(),
  error: callError.nullable(),
  durationMs: z.number().nullable(),
  repeat: z.int().nullable(),
  replayed: z.boolean(),
  reconciled: z.boolean(),
  childId: z.string().nullable(),
  decision: decision.nullable(),
  decisions: z.array(decision),
});

export const callSchema = publicCall
  .extend({
    result: jsonSchema,
    shown: z.union([z.string(), blocks]).nullable(),
    error: callError.extend({ detail: z.string().optional() }).nullable(),
    doubt: text,
  })
  .meta({ id: 'Call' }) satisfies z.ZodType<Call>;

const publicStep = z.object({
  number: z.int(),
  model: z.string(),
  stopReason: text,
  dropped: text,
  summary: z.string().nullable(),
  text: z.string(),
  calls: z.array(publicCall),
  usage,
  costUsd,
  durationMs: z.number(),
});

const event = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ id: z.int(), at: timeSchema, type: z.literal(type), ...shape });

const change = { status, reason, message: text };
const sameForAll = [
  event('goal', { goal: jsonSchema }),
  event('message', { text: z.string() }),
  event('restart', {}),
] as const;

export const eventSchema = z
  .discriminatedUnion('type', [
    ...sameForAll,
    event('status', { ...change, detail: z.string().optional() }),
    event('step', { step: publicStep.extend({ calls: z.array(callSchema), worker: text }) }),
    event('prepared', { opening: blocks.nullable() }),
  ])
  .meta({ id: 'OperatorEvent' }) satisfies z.ZodType<RunEvent>;

/** What producers and approvers see. Parsing drops every field that is not named, so a new one stays hidden. */
export const publicEventSchema = z
  .discriminatedUnion('type', [
    ...sameForAll,
    event('status', change),
    event('step', { step: publicStep }),
    event('prepared', {}),
  ])
  .meta({ id: 'Event' });

export const problemSchema = z
  .object({
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.string().describe('A stable code, such as `invalid` or `conflict`.'),
    fields: z.array(z.string()),
  })
  .meta({ id: 'Problem' }) satisfies z.ZodType<Problem>;

export const pageOf = <Item extends z.ZodType>(item: Item) => z.object({ items: z.array(item), cursor: text });

/** A page's size, as a query gives it. */
export const limitParam = z.coerce.number().int().min(1).max(LIMITS.pageSize).optional();
