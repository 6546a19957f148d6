import type { Request } from 'express';
import { z } from 'zod';
import { StepherdError } from '../../../base/errors.ts';
import type { Fleet } from '../../../client/fleet.ts';
import { enqueue as enqueueGoal, type Goal, goalSchema } from '../../../client/goals.ts';
import { readSentOptions } from '../../../client/sent-options.ts';
import type { Run } from '../../../run/run.ts';
import { problemOf } from '../../problems.ts';
import { idempotencyKey } from '../idempotency-key.ts';
import { type Exchange, PRODUCERS, type Route, route } from '../route.ts';
import { problemSchema, runSchema } from '../schemas.ts';

const MOST_GOALS = 1000;

const goal = goalSchema.meta({ id: 'Goal' });
const resultSchema = z.union([
  z.object({ status: z.int(), run: runSchema }),
  z.object({ status: z.int(), problem: problemSchema }),
]);
type Result = z.output<typeof resultSchema>;

export const goalRoutes: Route[] = [
  route({
    name: 'enqueue',
    summary: 'Enqueue a goal, or an array of them',
    method: 'post',
    path: '/v1/runs',
    roles: PRODUCERS,
    headers: z.object({
      'Idempotency-Key': z
        .string()
        .optional()
        .describe('The id of a goal that has none; in an array, `<key>/<index>`.'),
      traceparent: z.string().optional().describe('The W3C trace that the run continues.'),
    }),
    body: z.union([goal, z.array(goal).max(MOST_GOALS)]),
    bodyUnchecked: true,
    bodyLarge: true,
    answer: z.union([runSchema, z.array(resultSchema)]),
    statuses: {
      200: 'The run that this id already names, or for an array one result an item, in order.',
      201: 'The new run.',
      409: 'The id names a run with another agent, goal or context.',
    },
    async handle(exchange) {
      const { fleet, body, request, response } = exchange;
      if (Array.isArray(body)) return enqueueEach(body, exchange);
      const { status, run } = await enqueue(fleet, withHeaders(body, request));
      response.status(status).set('Location', `/v1/runs/${encodeURIComponent(run.id)}`);
      return run;
    },
  }),
];

async function enqueue(fleet: Fleet, goal: Goal): Promise<{ status: number; run: Run }> {
  const { id, created } = await enqueueGoal(fleet.store, goal, { parsed: true });
  return { status: created ? 201 : 200, run: await fleet.get(id) };
}

async function enqueueEach(goals: Goal[], { fleet, role, request }: Exchange): Promise<Result[]> {
  if (goals.length > MOST_GOALS) {
    throw new StepherdError('too_large', `The array has ${goals.length} goals: send at most ${MOST_GOALS} at a time.`);
  }
  const outcomes = await Promise.allSettled(
    goals.map(async (goal, index) => enqueue(fleet, withHeaders(goal, request, index))),
  );
  const refusals = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
  const outage = refusals.find((error) => error.code === 'unavailable');
  if (outage && refusals.length === goals.length) throw outage;

  return outcomes.map((outcome) => {
    if (outcome.status === 'fulfilled') return outcome.value;
    if (!(outcome.reason instanceof StepherdError)) throw outcome.reason;
    const problem = problemOf(outcome.reason, role);
    return { status: problem.status, problem };
  });
}

/** The goal is not checked yet, and what is not an object is left for the client to refuse. */
function withHeaders(goal: Goal, request: Request, index?: number): Goal {
  if (typeof goal !== 'object' || goal === null || Array.isArray(goal)) return goal;
  const key = idempotencyKey(request);
  const id = key && index !== undefined ? `${key}/${index}` : key;
  return { id, traceparent: request.get('traceparent'), ...readSentOptions(goalSchema, goal) };
}
