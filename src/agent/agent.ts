import { z } from 'zod';
import { check } from '../base/errors.ts';
import { fingerprint, type Json, type JsonObject } from '../base/json.ts';
import { durationSchema, nameSchema } from '../run/names.ts';
import { ESCALATE } from './escalate.ts';
import { findNamesakes } from './namesakes.ts';
import { READ_RESULT } from './read-result.ts';
import { type Schedule, scheduleSchema } from './schedule.ts';
import { hook, outputSchema, zodSchema } from './schema.ts';
import { fromServerTool, isServerTool, type ServerTool } from './server-tool.ts';
import type { Awaitable, RunContext, Tool, ToolSpec } from './tool.ts';

export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

/** US dollars per million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Default: a tenth of `input`. */
  cacheRead?: number;
}

export interface AgentDefinition<Goal = unknown, Output = unknown> {
  name: string;
  model: string;
  system?: string;
  tools?: readonly (Tool | ServerTool)[];
  /** Checks the goal before the model is called. The model sees what it parses to. */
  input?: z.ZodType<Goal>;
  /** The answer is an object that fits this. Default: text. */
  output?: z.ZodType<Output>;
  /** Runs once, before the model, and gives the opening message. A `ToolError` fails the run with no model call. */
  prepare?(goal: Goal, ctx: RunContext): unknown;
  /** Gives nothing to accept the answer, or a correction for the model. The third rejection fails the run. */
  verify?(output: Output, ctx: RunContext): Awaitable<string | undefined | null> | Awaitable<void>;
  /** Adds the tool `escalate`, with which the model hands the run to a person. Default: false. */
  escalate?: boolean;
  /** With `{ tool }`, the run's first call must be to that tool. Default: `auto`. */
  toolChoice?: 'auto' | 'none' | { tool: string };
  /** For one reply, thinking included. A reply that it cuts is asked for again with more. Default: 16,000. */
  maxTokens?: number;
  /** Kept replies before the run is stopped as a runaway. Default: 50. */
  maxSteps?: number;
  /** A run never spends more. Default: 10, where the model's price is known. */
  maxUsd?: number;
  /** How long a run may work. Queueing and waiting do not count. Default: no limit. */
  timeoutMs?: number;
  /** For `input`, `prepare`, `output` and `verify`. Default: 30,000. */
  hookTimeoutMs?: number;
  /** Default: the model's own. */
  effort?: Effort;
  /** The model's price. Default: the published one, if this version knows it. */
  price?: Price;
  /** Goals that the fleet gives the agent by the clock. Default: none. */
  schedules?: readonly Schedule[];
  /** The most runs of one group that are under way, waiting ones included. Default: no limit. */
  groupConcurrency?: number;
}

export interface Agent<Goal = unknown, Output = unknown> extends AgentDefinition<Goal, Output> {
  tools: readonly Tool[];
  maxTokens: number;
  maxSteps: number;
  hookTimeoutMs: number;
  prompt: Prompt;
}

/** The part of a request that thinking signatures and the cache bind. A run keeps the one that it began with. */
export interface Prompt {
  version: string;
  system?: string;
  tools: ToolSpec[];
  /** The JSON Schema of the answer. */
  format?: JsonObject;
}

const usd = z.number().nonnegative();
const toolSchema = z.preprocess(
  (tool) => (isServerTool(tool) ? fromServerTool(tool) : tool),
  z.custom<Tool>(
    (tool) => Boolean((tool as Tool | null)?.spec),
    "expected a tool made by defineTool(), or the API's own object for web_search, web_fetch or code_execution",
  ),
);

const agentSchema = z
  .strictObject({
    name: nameSchema,
    model: z.string().regex(/^\S+$/, 'name a model, such as "claude-opus-5-6"'),
    system: z.string().optional(),
    tools: z.array(toolSchema).superRefine(refuseSharedNames('tool')).default([]),
    input: zodSchema.optional(),
    output: outputSchema.optional(),
    prepare: hook.optional(),
    verify: hook.optional(),
    escalate: z.boolean().optional(),
    toolChoice: z
      .union([z.enum(['auto', 'none']), z.strictObject({ tool: z.string() })], 'use "auto", "none" or { tool }')
      .optional(),
    maxTokens: z.int().positive().default(16_000),
    maxSteps: z.int().positive().default(50),
    maxUsd: usd.positive().optional(),
    timeoutMs: durationSchema.optional(),
    hookTimeoutMs: durationSchema.default(30_000),
    effort: z.enum(EFFORTS).optional(),
    price: z.strictObject({ input: usd, output: usd, cacheRead: usd.optional() }).optional(),
    schedules: z.array(scheduleSchema).optional(),
    groupConcurrency: z.int().positive().optional(),
    // So that an agent can be made from another, by spreading it.
    prompt: z.object({ version: z.string() }, 'the system prompt goes in "system"').optional(),
  })
  .refine(
    ({ toolChoice, tools }) =>
      typeof toolChoice !== 'object' || tools.some(({ name, server }) => !server && name === toolChoice.tool),
    {
      path: ['toolChoice', 'tool'],
      error: 'the agent has no such tool',
    },
  )
  .refine(({ escalate, tools }) => !escalate || tools.every((tool) => tool.builtIn || tool.name !== ESCALATE.name), {
    path: ['escalate'],
    error: 'one of the tools is already named "escalate"',
  });

export function defineAgent<Goal = Json, Output = string>(
  definition: AgentDefinition<Goal, Output>,
): Agent<Goal, Output> {
  const checked = check(agentSchema, definition, `The agent ${JSON.stringify(definition?.name ?? '')}`);
  const { system, output: format, maxTokens, maxSteps, hookTimeoutMs } = checked;
  const own = checked.tools.filter((tool) => !tool.builtIn);
  const canPage = own.some((tool) => !tool.server) && own.every(({ name }) => name !== READ_RESULT.name);
  const builtIns = [...(checked.escalate ? [ESCALATE] : []), ...(canPage ? [READ_RESULT] : [])];
  const tools = [...own, ...builtIns.map((tool) => ({ ...tool, builtIn: true }))];
  findNamesakes({ name: checked.name, tools }); // so that any that cannot be told apart are refused now
  const bound = { system: system?.trim() ? system : undefined, tools: tools.map(({ spec }) => spec), format };
  const prompt = { version: fingerprint(JSON.stringify(bound)).slice(0, 16), ...bound };
  return { ...definition, tools, maxTokens, maxSteps, hookTimeoutMs, prompt };
}

export function isAgent(value: unknown): value is Agent {
  return typeof (value as Agent | null | undefined)?.prompt?.version === 'string';
}

export function refuseSharedNames(kind: string): (items: { name: string }[], ctx: z.RefinementCtx) => void {
  return (items, { addIssue }) => {
    for (const [index, { name }] of items.entries()) {
      if (items.findIndex((other) => other.name === name) === index) continue;
      addIssue({ code: 'custom', path: [index, 'name'], message: `another ${kind} is also named "${name}"` });
    }
  };
}
