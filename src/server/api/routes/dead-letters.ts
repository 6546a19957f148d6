import { z } from 'zod';
import {
  type BulkResult,
  bulkRedriveSchema,
  type DeadLetterGroup,
  deadLetterListSchema,
  selectionSchema,
} from '../../../client/dead-letters.ts';
import type { DeadLetter } from '../../../run/run.ts';
import { OPERATORS, type Route, route } from '../route.ts';
import { jsonSchema, limitParam, pageOf, timeSchema } from '../schemas.ts';

const cause = { agent: z.string(), reason: z.string() };

const deadLetterSchema = z
  .object({
    id: z.string(),
    kind: z.enum(['run', 'goal', 'webhook']),
    ...cause,
    message: z.string(),
    failedAt: timeSchema,
    payload: jsonSchema.optional(),
    preview: z.string().optional(),
  })
  .meta({ id: 'DeadLetter' }) satisfies z.ZodType<DeadLetter>;

const groupSchema = z.object({
  ...cause,
  count: z.int(),
  firstSeen: timeSchema,
  lastSeen: timeSchema,
  sample: deadLetterSchema,
}) satisfies z.ZodType<DeadLetterGroup>;

const bulk = {
  method: 'post' as const,
  roles: OPERATORS,
  answer: z.object({ count: z.int(), ids: z.array(z.string()), dryRun: z.boolean() }) satisfies z.ZodType<BulkResult>,
  statuses: { 404: 'One of the ids is not a dead letter, so nothing was changed.' },
};

export const deadLetterRoutes: Route[] = [
  route({
    name: 'listDeadLetters',
    summary: 'List dead letters, newest first',
    method: 'get',
    path: '/v1/dead-letters',
    roles: OPERATORS,
    query: deadLetterListSchema.extend({ limit: limitParam }),
    answer: pageOf(deadLetterSchema),
    answerLarge: true,
    handle: ({ fleet, query }) => fleet.deadLetters.list(query),
  }),
  route({
    name: 'groupDeadLetters',
    summary: 'Count dead letters by agent and reason',
    method: 'get',
    path: '/v1/dead-letters/groups',
    roles: OPERATORS,
    query: deadLetterListSchema.pick({ agent: true, reason: true }),
    answer: z.array(groupSchema),
    handle: ({ fleet, query }) => fleet.deadLetters.groups(query),
  }),
  route({
    name: 'getPayload',
    summary: 'Read the whole payload of a rejected goal or an undelivered webhook',
    method: 'get',
    path: '/v1/dead-letters/{id}/payload',
    roles: OPERATORS,
    answer: deadLetterSchema.pick({ payload: true }),
    answerLarge: true,
    handle: async ({ fleet, params }) => ({ payload: (await fleet.deadLetters.get(params.id)).payload }),
  }),
  route({
    ...bulk,
    name: 'redriveDeadLetters',
    summary: 'Redrive dead letters',
    path: '/v1/dead-letters/redrive',
    body: bulkRedriveSchema,
    handle: ({ fleet, body }) => fleet.deadLetters.redrive(body),
  }),
  route({
    ...bulk,
    name: 'removeDeadLetters',
    summary: 'Remove dead letters',
    path: '/v1/dead-letters/remove',
    body: selectionSchema,
    handle: ({ fleet, body }) => fleet.deadLetters.remove(body),
  }),
];
