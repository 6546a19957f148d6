import { z } from 'zod';
import { type Agent, isAgent, refuseSharedNames } from '../agent/agent.ts';
import { refuseKeyedNamesakes } from '../agent/namesakes.ts';
import { withSubagents } from '../agent/subagent.ts';
import { check } from '../base/errors.ts';
import { type ConnectOptions, connectSchema } from '../client/options.ts';
import type { AnthropicClient } from '../model/carrier.ts';
import type { ClaudeOptions } from '../model/claude.ts';
import { pricedModel } from '../model/models.ts';
import { durationSchema, nameSchema } from '../run/names.ts';
import { type WebhookOptions, webhookSchema } from './chores/webhook-endpoint.ts';

export interface WorkerOptions extends ConnectOptions, ClaudeOptions {
  agents: readonly Agent[];
  /** Steps at once, for each agent. Default: 32. */
  concurrency?: number;
  /** A dead worker's steps move on within this plus 5 s. No tool may block for half of it. Default: 15,000. */
  lockMs?: number;
  /** How long a model that fails is retried before the run does. Default: 30 minutes. */
  retryMs?: number;
  /** How long ended runs are kept. Dead letters stay until they are removed. Default: 7 days. */
  retentionMs?: number;
  /** A cap on what the whole fleet spends in a UTC day. The lowest of any live worker binds all. Default: `STEPHERD_DAILY_USD`. */
  dailyUsd?: number;
  /** The backlogs whose rows this worker takes. Default: `all`. */
  backlogs?: 'all' | readonly string[];
  /** Whether this worker installs its agents' schedules, and removes those that they no longer have. Default: true. */
  schedules?: boolean;
  /** Where this worker delivers the fleet's webhooks. Default: `STEPHERD_WEBHOOK_URL`, if set; `false` ignores it. */
  webhook?: WebhookOptions | false;
}

const agentSchema = z
  .custom<Agent>(isAgent, 'expected an agent made by defineAgent()')
  .superRefine(({ name, model, price, maxUsd }, { addIssue }) => {
    if (maxUsd === undefined || pricedModel(model, price)) return;
    const message = `the agent "${name}" has a maxUsd, but the price of ${model} is not known; give it a "price"`;
    addIssue({ code: 'custom', path: ['price'], message });
  });

const workerSchema = connectSchema.extend({
  agents: z
    .array(agentSchema)
    .min(1, 'give at least one agent')
    .superRefine(refuseSharedNames('agent'))
    .transform(withSubagents)
    .pipe(z.array(agentSchema)),
  concurrency: z.int().positive().default(32),
  lockMs: durationSchema.min(500).default(15_000),
  retryMs: durationSchema.default(30 * 60_000),
  retentionMs: z
    .int()
    .positive()
    .default(7 * 24 * 3_600_000),
  dailyUsd: z
    .number()
    .positive()
    .optional()
    .prefault(() => (process.env.STEPHERD_DAILY_USD ? Number(process.env.STEPHERD_DAILY_USD) : undefined)),
  backlogs: z.union([z.literal('all'), z.array(nameSchema)]).default('all'),
  schedules: z.boolean().default(true),
  webhook: webhookSchema,
  idleMs: durationSchema.optional(),
  apiKey: z.string().optional(),
  baseUrl: z.url({ protocol: /^https?$/ }).optional(),
  anthropic: z
    .custom<AnthropicClient>((client) => (client as AnthropicClient)?.messages, 'expected an SDK client')
    .optional(),
});

export type WorkerSettings = z.output<typeof workerSchema>;

export function readWorkerOptions(options: WorkerOptions): WorkerSettings {
  const settings = check(workerSchema, options, 'An option');
  refuseKeyedNamesakes(settings.agents);
  return settings;
}
