import { z } from 'zod';
import { LIMITS } from '../../../base/limits.ts';
import { resumeSchema, backlogSchema as startSchema } from '../../../client/backlogs/backlogs.ts';
import { redriveSchema } from '../../../client/dead-letters.ts';
import { type Backlog, MODES, type RowResult } from '../../../run/backlog.ts';
import { OPERATORS, type Route, route } from '../route.ts';
import { jsonSchema, limitParam, pageOf, runSchema, timeSchema } from '../schemas.ts';

const ROWS_A_PAGE = 100;

const text = z.string().nullable();
const mode = z.enum(MODES);
const cells = z.record(z.string(), jsonSchema);
// The client refuses the first bad row. A schema would copy every row, and describe every bad one.
const uncheckedRow = z.unknown().meta({ type: 'object' }) as z.ZodType<Record<string, unknown>>;
const range = z.object({ low: z.number(), likely: z.number(), high: z.number() });
const costAndTime = z.object({ usd: range, ms: range });

/** Parsing drops `files`: paths on someone's machine neither come nor go over HTTP. */
const backlogSchema = z
  .object({
    name: z.string(),
    agent: z.string(),
    model: text,
    effort: text,
    mode,
    status: z.enum(['loading', 'running', 'waiting', 'paused', 'finished', 'cancelled']),
    reason: text,
    message: text,
    remark: text,
    rows: z.object({
      total: z.int(),
      completed: z.int(),
      failed: z.int(),
      waiting: z.int(),
      underWay: z.int(),
      notStarted: z.int(),
    }),
    maxUsd: z.number(),
    spentUsd: z.number(),
    lostUsd: z.number(),
    reservedUsd: z.number(),
    projectedUsd: z.number().nullable(),
    timeLeftMs: z.number().nullable(),
    forecast: z.object({ rows: z.int(), cheaper: mode, live: costAndTime, batch: costAndTime }).nullable(),
    batches: z.int(),
    finishBy: timeSchema.nullable(),
    columns: z.array(z.string()),
    createdAt: timeSchema,
  })
  .meta({ id: 'Backlog' }) satisfies z.ZodType<Omit<Backlog, 'files'>>;

const rowSchema = runSchema
  .pick({ id: true, status: true, reason: true, message: true, costUsd: true, output: true })
  .extend({ runId: z.string(), cells })
  .meta({ id: 'BacklogRow' }) satisfies z.ZodType<RowResult>;

const shown = async (backlog: Promise<Backlog>) => backlogSchema.parse(await backlog);
const steering = { method: 'post' as const, roles: OPERATORS, answer: backlogSchema };
const cannotGoOn = { 409: 'The backlog was cancelled, or not all its rows were taken in.' };

export const backlogRoutes: Route[] = [
  route({
    ...steering,
    name: 'startBacklog',
    summary: 'Start a backlog, or add rows to one and carry on',
    path: '/v1/backlogs',
    body: startSchema.omit({ files: true, placeOf: true }).extend({ rows: z.array(uncheckedRow) }),
    bodyLarge: true,
    statuses: { 409: 'The name is taken by another agent, goal or context, or a row has changed since it was run.' },
    handle: ({ fleet, body }) => shown(fleet.backlogs.start(body)),
  }),
  route({
    name: 'listBacklogs',
    summary: 'List backlogs, newest first',
    method: 'get',
    path: '/v1/backlogs',
    roles: OPERATORS,
    answer: z.array(backlogSchema),
    handle: async ({ fleet }) => (await fleet.backlogs.list()).map((backlog) => backlogSchema.parse(backlog)),
  }),
  route({
    name: 'getBacklog',
    summary: "Read a backlog's progress, money and forecast",
    method: 'get',
    path: '/v1/backlogs/{name}',
    roles: OPERATORS,
    answer: backlogSchema,
    handle: ({ fleet, params }) => shown(fleet.backlogs.get(params.name)),
  }),
  route({
    name: 'listBacklogRows',
    summary: "List a backlog's rows in order, with what has become of each",
    method: 'get',
    path: '/v1/backlogs/{name}/rows',
    roles: OPERATORS,
    query: z.strictObject({
      limit: limitParam,
      cursor: z.string().regex(/^\d+$/, 'use the cursor of an earlier page').optional(),
    }),
    answer: pageOf(rowSchema),
    answerLarge: true,
    async handle({ fleet, params, query: { limit = ROWS_A_PAGE, cursor = '0' } }) {
      const from = Number(cursor);
      const items: RowResult[] = [];
      let bytes = 0;
      for await (const row of fleet.backlogs.rows(params.name, { from })) {
        if (items.length === limit || bytes >= LIMITS.pageBytes) return { items, cursor: String(from + items.length) };
        items.push(row);
        bytes += JSON.stringify(row).length;
      }
      return { items, cursor: null };
    },
  }),
  route({
    ...steering,
    name: 'pauseBacklog',
    summary: 'Pause a backlog',
    path: '/v1/backlogs/{name}/pause',
    statuses: { 409: 'The backlog was cancelled.' },
    handle: ({ fleet, params }) => shown(fleet.backlogs.pause(params.name)),
  }),
  route({
    ...steering,
    name: 'resumeBacklog',
    summary: 'Resume a backlog, perhaps with a new cap, mode or deadline',
    path: '/v1/backlogs/{name}/resume',
    body: resumeSchema.omit({ files: true }),
    statuses: cannotGoOn,
    handle: ({ fleet, params, body }) => shown(fleet.backlogs.resume(params.name, body)),
  }),
  route({
    ...steering,
    name: 'cancelBacklog',
    summary: 'Cancel a backlog for good',
    path: '/v1/backlogs/{name}/cancel',
    handle: ({ fleet, params }) => shown(fleet.backlogs.cancel(params.name)),
  }),
  route({
    ...steering,
    name: 'redriveBacklog',
    summary: "Redrive a backlog's failed rows, and resume it",
    path: '/v1/backlogs/{name}/redrive',
    body: redriveSchema,
    answer: z.object({ count: z.int() }),
    statuses: cannotGoOn,
    handle: ({ fleet, params, body }) => fleet.backlogs.redrive(params.name, body),
  }),
  route({
    name: 'removeBacklog',
    summary: 'Delete a backlog, with its rows and their runs',
    method: 'delete',
    path: '/v1/backlogs/{name}',
    roles: OPERATORS,
    statuses: { 409: 'The backlog is running, or has calls in flight.' },
    handle: ({ fleet, params }) => fleet.backlogs.remove(params.name),
  }),
];
