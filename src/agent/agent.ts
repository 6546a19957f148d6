import { z } from 'zod';
import { check } from '../run/errors.ts';
import { fingerprint } from '../run/json.ts';
import { nameSchema } from '../run/names.ts';
import type { Tool, ToolSpec } from './tool.ts';

const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

export interface AgentDefinition {
  name: string;
  model: string;
  system?: string;
  tools?: readonly Tool[];
  /** For one reply, thinking included. A reply that it cuts is asked for again with more. Default: 16,000. */
  maxTokens?: number;
  /** Kept replies before the run is stopped as a runaway. Default: 50. */
  maxSteps?: number;
  /** Default: the model's own. */
  effort?: Effort;
}

export interface Agent extends AgentDefinition {
  tools: readonly Tool[];
  maxTokens: number;
  maxSteps: number;
  prompt: Prompt;
}

/** The part of a request that thinking signatures and the cache bind. A run keeps the one that it began with. */
export interface Prompt {
  version: string;
  system?: string;
  tools: ToolSpec[];
}

const toolsSchema = z
  .array(z.custom<Tool>((tool) => Boolean((tool as Tool | null)?.spec), 'expected a tool made by defineTool()'))
  .superRefine(refuseSharedNames('tool'));

const agentSchema = z.strictObject({
  name: nameSchema,
  model: z.string().regex(/^\S+$/, 'name a model, such as "claude-opus-5-6"'),
  system: z.string().optional(),
  tools: toolsSchema.default([]),
  maxTokens: z.int().positive().default(16_000),
  maxSteps: z.int().positive().default(50),
  effort: z.enum(EFFORTS).optional(),
  // So that an agent can be made from another, by spreading it.
  prompt: z.object({ version: z.string() }, 'the system prompt goes in "system"').optional(),
});

export function defineAgent(definition: AgentDefinition): Agent {
  const agent = check(agentSchema, definition, `The agent ${JSON.stringify(definition?.name ?? '')}`);
  const prompt = {
    system: agent.system?.trim() ? agent.system : undefined,
    tools: agent.tools.map(({ spec }) => spec),
  };
  return { ...agent, prompt: { version: fingerprint(JSON.stringify(prompt)).slice(0, 16), ...prompt } };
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
