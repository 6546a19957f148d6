import { z } from 'zod';
import { redriveSchema } from '../../../client/dead-letters.ts';
import { denialSchema } from '../../../client/decisions.ts';
import { listSchema } from '../../../client/fleet.ts';
import { sendSchema, textSchema } from '../../../client/messages.ts';
import { idempotencyKey } from '../idempotency-key.ts';
import { OPERATORS, PRODUCERS, READERS, type Route, route } from '../route.ts';
import { limitParam, pageOf, runSchema, treeSchema } from '../schemas.ts';

const LONGEST_WAIT_SECONDS = 3600;

export const runRoutes: Route[] = [
  route({
    name: 'listRuns',
    summary: 'List runs, newest first',
    method: 'get',
    path: '/v1/runs',
    roles: READERS,
    query: listSchema.extend({ limit: limitParam }),
    answer: pageOf(runSchema),
    answerLarge: true,
    handle: ({ fleet, query }) => fleet.list(query),
  }),
  route({
    name: 'getRun',
    summary: 'Read a run, or wait for it',
    method: 'get',
    path: '/v1/runs/{id}',
    roles: READERS,
    query: z.strictObject({
      wait: z.coerce
        .number()
        .min(0)
        .max(LONGEST_WAIT_SECONDS)
        .optional()
        .describe('Hold for up to this many seconds, until the run ends or needs a person.'),
      until: z.enum(['settled', 'ended']).optional().describe('`ended` holds on through a wait for a person.'),
    }),
    answer: runSchema,
    statuses: { 200: 'The run as it stands, also when the time is up.' },
    async handle({ fleet, params: { id }, query: { wait, until }, stopSignal }) {
      if (!wait) return fleet.get(id);
      const signal = stopSignal();
      return fleet.wait(id, { until, timeoutMs: Math.ceil(wait * 1000), signal }).catch((error) => {
        if (signal.aborted || error.code === 'timeout') return fleet.get(id);
        throw error;
      });
    },
  }),
  route({
    name: 'getTree',
    summary: "Read a run with its sub-agents' runs, and theirs",
    method: 'get',
    path: '/v1/runs/{id}/tree',
    roles: READERS,
    answer: treeSchema,
    answerLarge: true,
    handle: ({ fleet, params }) => fleet.tree(params.id),
  }),
  route({
    name: 'cancel',
    summary: 'Cancel a run',
    method: 'post',
    path: '/v1/runs/{id}/cancel',
    roles: PRODUCERS,
    body: denialSchema,
    answer: runSchema,
    handle: ({ fleet, params, body }) => fleet.cancel(params.id, body),
  }),
  route({
    name: 'send',
    summary: 'Send a run a follow-up message',
    method: 'post',
    path: '/v1/runs/{id}/messages',
    roles: PRODUCERS,
    headers: z.object({
      'Idempotency-Key': z.string().optional().describe('The `messageId` of a message that has none.'),
    }),
    body: sendSchema.extend({ text: textSchema }),
    bodyLarge: true,
    answer: runSchema,
    statuses: {
      409: 'The run has had this `messageId` with another text.',
    },
    handle: ({ fleet, params, body, request }) =>
      fleet.send(params.id, body.text, { messageId: body.messageId ?? idempotencyKey(request) }),
  }),
  route({
    name: 'redrive',
    summary: 'Resume a failed run',
    method: 'post',
    path: '/v1/runs/{id}/redrive',
    roles: OPERATORS,
    body: redriveSchema,
    answer: runSchema,
    statuses: { 409: 'The run has not failed.' },
    handle: ({ fleet, params, body }) => fleet.redrive(params.id, body),
  }),
  route({
    name: 'purge',
    summary: 'Delete an ended run and all that it holds',
    method: 'delete',
    path: '/v1/runs/{id}',
    roles: OPERATORS,
    statuses: { 409: 'The run has not ended.' },
    handle: ({ fleet, params }) => fleet.purge(params.id),
  }),
];
