import { z } from 'zod';
import type { FleetStatus } from '../../../client/status.ts';
import { nameSchema } from '../../../run/names.ts';
import { STATUSES } from '../../../run/run.ts';
import { OPERATORS, type Route, route } from '../route.ts';
import { timeSchema } from '../schemas.ts';

const agentSchema = z.object({
  agent: z.string(),
  runs: z.record(z.enum(STATUSES), z.int()),
  waiting: z.record(z.string(), z.int()),
  deadLetters: z.int(),
  workers: z.int(),
  paused: z.boolean(),
  held: z.string().nullable(),
});

const servedSchema = z.object({
  name: z.string(),
  model: z.string(),
  tools: z.array(z.string()),
  concurrency: z.int(),
  active: z.int(),
  held: z.string().optional(),
  groupConcurrency: z.int().optional(),
  schedules: z.array(z.string()).optional(),
});

const statusSchema = z
  .object({
    namespace: z.string(),
    agents: z.array(agentSchema),
    workers: z.array(
      z.object({
        id: z.string(),
        host: z.string(),
        pid: z.int(),
        startedAt: timeSchema,
        agents: z.array(servedSchema),
        dailyUsd: z.number().optional(),
        format: z.int().optional().describe('The storage format that it writes. Missing on a worker of format 1.'),
      }),
    ),
    holds: z.array(z.object({ model: z.string(), until: timeSchema, cause: z.string() })),
    schedules: z.array(
      z.object({ id: z.string(), agent: z.string(), cron: z.string(), timeZone: z.string(), nextAt: timeSchema }),
    ),
    unclaimedGoals: z.int(),
    deadLetters: z.int(),
    dailyCap: z
      .object({ maxUsd: z.number(), spentUsd: z.number(), lostUsd: z.number(), reservedUsd: z.number() })
      .nullable()
      .describe("The cap on this UTC day's spending, and what has been spent under it."),
  })
  .meta({ id: 'FleetStatus' }) satisfies z.ZodType<FleetStatus>;

const oneOrAll = z.strictObject({ agent: nameSchema.optional().describe('Default: every agent.') });

export const fleetRoutes: Route[] = [
  route({
    name: 'status',
    summary: 'Count runs, and show the workers and whatever holds an agent up',
    method: 'get',
    path: '/v1/status',
    roles: OPERATORS,
    answer: statusSchema,
    handle: ({ fleet }) => fleet.status(),
  }),
  route({
    name: 'pause',
    summary: 'Hold one agent, or all, between steps',
    method: 'post',
    path: '/v1/pause',
    roles: OPERATORS,
    body: oneOrAll,
    handle: ({ fleet, body }) => fleet.pause(body.agent),
  }),
  route({
    name: 'resume',
    summary: 'Let one agent, or all, go on',
    method: 'post',
    path: '/v1/resume',
    roles: OPERATORS,
    body: oneOrAll,
    handle: ({ fleet, body }) => fleet.resume(body.agent),
  }),
];
