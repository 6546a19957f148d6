import { z } from 'zod';
import { Rejection } from './api-error.ts';
import type { Block } from './blocks.ts';

export const cacheMarker = z
  .strictObject({ type: z.literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional() })
  .nullish();
export const jsonObject = z.record(z.string(), z.unknown());
// Blocks and tools are checked one by one, by type, in rules/.
export const content = z.custom<string | Block[]>(
  (value) => typeof value === 'string' || (Array.isArray(value) && value.every((b) => typeof b?.type === 'string')),
  'Input should be a string or a list of content blocks',
);
const tool = z.looseObject({ type: z.string().nullish(), name: z.string().optional(), cache_control: cacheMarker });
const parallel = { disable_parallel_tool_use: z.boolean().optional() };
const display = z.enum(['summarized', 'omitted']).nullish();

const countRequest = z.strictObject({
  model: z.string(),
  messages: z
    .array(z.strictObject({ role: z.enum(['user', 'assistant']), content }))
    .min(1, 'at least one message is required')
    .max(100_000, 'at most 100000 messages are allowed'),
  system: content.optional(),
  tools: z.array(tool).optional(),
  tool_choice: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.enum(['auto', 'any']), ...parallel }),
      z.strictObject({ type: z.literal('tool'), name: z.string(), ...parallel }),
      z.strictObject({ type: z.literal('none') }),
    ])
    .optional(),
  thinking: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('enabled'), budget_tokens: z.int().min(1024), display }),
      z.strictObject({ type: z.literal('adaptive'), display }),
      z.strictObject({ type: z.enum(['disabled', 'between_tools']) }),
    ])
    .optional(),
  output_config: z
    .strictObject({
      effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']).nullish(),
      format: z.strictObject({ type: z.literal('json_schema'), schema: jsonObject }).nullish(),
    })
    .optional(),
  cache_control: cacheMarker,
  speed: z.enum(['standard', 'fast']).nullish(),
  context_management: jsonObject.nullish(),
});

const messagesRequest = countRequest.extend({
  max_tokens: z.int().nonnegative(),
  stream: z.boolean().optional(),
  stop_sequences: z.array(z.string()).optional(),
  metadata: z.strictObject({ user_id: z.string().nullish() }).optional(),
  service_tier: z.enum(['auto', 'standard_only']).optional(),
  inference_geo: z.string().nullish(),
  container: z.unknown().optional(),
  diagnostics: z.unknown().optional(),
});

/** The part of a request that is counted: all that `count_tokens` takes. */
export type PromptBody = z.infer<typeof countRequest>;
/** The body of a Messages request. */
export type RequestBody = z.infer<typeof messagesRequest>;

export const asPromptBody = (json: unknown): PromptBody => conform(countRequest, json);
export const asRequestBody = (json: unknown): RequestBody => conform(messagesRequest, json);

export function parseJson(text: string): unknown {
  // UTF-8 cannot hold half a pair, so it can only arrive as an escape. Most bodies have none, and skip the slow path.
  const reviver = /\\ud[89a-f]/i.test(text) ? refuseHalfPairs : undefined;
  try {
    return JSON.parse(text, reviver);
  } catch (error) {
    throw new Rejection(`The request body is not valid JSON: ${(error as Error).message}`);
  }
}

function refuseHalfPairs(key: string, value: unknown): unknown {
  if (key.isWellFormed() && (typeof value !== 'string' || value.isWellFormed())) return value;
  throw new SyntaxError('no low surrogate in string');
}

/** Returns the value itself, not a copy, or rejects it in the API's words. */
export function conform<Schema extends z.ZodType>(schema: Schema, value: unknown, at?: string): z.infer<Schema> {
  const issue = schema.safeParse(value).error?.issues[0];
  if (!issue) return value as z.infer<Schema>;

  const path = [...(at ? [at] : []), ...issue.path];
  if (issue.code === 'unrecognized_keys') throw extraInput([...path, issue.keys[0]].join('.'));
  const found = issue.path.reduce((parent, key) => (parent as Record<PropertyKey, unknown>)?.[key], value);
  throw new Rejection(`${path.join('.') || 'body'}: ${found === undefined ? 'Field required' : issue.message}`);
}

export const extraInput = (path: string): Rejection => new Rejection(`${path}: Extra inputs are not permitted`);
