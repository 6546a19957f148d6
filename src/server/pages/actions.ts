import { type Request, type RequestHandler, Router, urlencoded } from 'express';
import { z } from 'zod';
import { StepherdError } from '../../base/errors.ts';
import { fingerprint, parseJson } from '../../base/json.ts';
import type { Fleet } from '../../client/fleet.ts';
import { wantsPage } from '../problems.ts';
import { readFields } from './input.ts';
import { type Outcome, REFUSED } from './outcomes.ts';
import { backlogPath, runPath, withQuery } from './paths.ts';
import { backlogAsSeen, callAsSeen } from './seen.ts';

const text = z.string().optional();
const decisionSchema = z.object({
  call: z.string(),
  attempt: z.coerce.number().optional(),
  seen: text,
  by: z.string().trim(),
  reason: text,
  result: text,
});
const capSchema = z.object({ maxUsd: z.coerce.number().optional(), seen: text });
const redriveSchema = capSchema.extend({ restart: z.stringbool().optional() });
const messageSchema = z.object({ text: z.string(), messageId: text });
const bulkSchema = z.object({ failedBy: z.iso.datetime(), seen: text });
const groupSchema = bulkSchema.extend({ agent: z.string(), reason: z.string(), limit: z.coerce.number().int() });

/** Acts on the run or backlog that the path names. */
type Act<Fields> = (subject: string, fields: Fields) => Promise<Outcome>;

/** The pages' forms. The guards also refuse other sites' requests. */
export function actionRoutes(
  fleet: Fleet,
  { operator, approver }: Record<'operator' | 'approver', RequestHandler>,
): Router {
  const routes = Router();
  const underWay = new Map<string, Promise<Outcome>>();

  function onForm<Schema extends z.ZodType>(
    path: string,
    guard: RequestHandler,
    schema: Schema,
    act: Act<z.output<Schema>>,
  ): void {
    routes.post(path, guard, urlencoded({ limit: '1mb' }), async (request, response) => {
      // Ids travel in the address: a browser rewrites the line breaks in a form's fields.
      const fields = readFields(schema, { ...request.body, ...request.query });
      // Without scripts a double click posts twice, and the browser shows only the second answer. So they share one.
      const key = fingerprint([request.path, fields]);
      const acting = underWay.get(key) ?? act(request.params.subject as string, fields);
      underWay.set(key, acting);
      const outcome = await acting.finally(() => underWay.delete(key));
      if ('refused' in outcome && !wantsPage(request)) throw new StepherdError('conflict', REFUSED[outcome.refused]);
      // A refusal is redirected too, so that a reload posts nothing.
      response.redirect(303, withQuery(nextPage(request, outcome), outcome));
    });
  }

  function onDecision(
    action: 'approve' | 'deny' | 'happened' | 'not-happened',
    decide: (id: string, fields: z.output<typeof decisionSchema>) => Promise<unknown>,
  ): void {
    onForm(`/runs/:subject/${action}`, approver, decisionSchema, async (id, fields) => {
      const waiting = (await fleet.get(id)).pending.find(({ callId, runId }) => callId === fields.call && !runId);
      if (waiting && hasChanged(fields.seen, callAsSeen(waiting))) return { refused: 'decision' };
      return (await conflicts(decide(id, fields))) ? { refused: 'decision' } : { done: action };
    });
  }

  function onBacklog<Schema extends z.ZodType<{ seen?: string }>>(
    action: string,
    schema: Schema,
    act: Act<z.output<Schema>>,
  ): void {
    onForm(`/backlogs/:subject/${action}`, operator, schema, async (name, fields) =>
      hasChanged(fields.seen, backlogAsSeen(await fleet.backlogs.get(name)))
        ? { refused: 'backlog' }
        : act(name, fields),
    );
  }

  onDecision('approve', (id, { call, by }) => fleet.approve(id, call, { by }));
  onDecision('deny', (id, { call, by, reason }) => fleet.deny(id, call, { by, reason }));
  onDecision('happened', (id, { call, by, attempt, result }) =>
    fleet.resolve(id, call, { by, attempt, happened: true, result: result && jsonOrText(result) }),
  );
  onDecision('not-happened', (id, { call, by, attempt }) => fleet.resolve(id, call, { by, attempt, happened: false }));

  onForm('/runs/:subject/cancel', operator, z.object({ by: text, reason: text }), async (id, options) => {
    await fleet.cancel(id, options);
    return { done: 'cancel' };
  });
  onForm('/runs/:subject/send', operator, messageSchema, async (id, message) =>
    (await conflicts(sendOnce(fleet, id, message))) ? { refused: 'send' } : { done: 'send' },
  );
  onForm('/runs/:subject/redrive', operator, redriveSchema, async (id, { seen, ...options }) => {
    if (hasChanged(seen, (await fleet.get(id)).updatedAt)) return { refused: 'redrive' };
    await fleet.redrive(id, options);
    return { done: 'redrive' };
  });

  for (const action of ['pause', 'cancel', 'remove'] as const) {
    onBacklog(action, z.object({ seen: text }), async (name) => {
      await fleet.backlogs[action](name);
      return { done: `backlog-${action}` };
    });
  }
  onBacklog('resume', capSchema, async (name, { maxUsd }) => {
    await fleet.backlogs.resume(name, { maxUsd });
    return { done: 'backlog-resume' };
  });
  onBacklog('redrive', bulkSchema, async (name, { failedBy }) => ({
    redriven: await fleet.backlogs.redriveFailedBy(name, failedBy),
  }));
  onForm('/dead-letters/redrive', operator, groupSchema, async (_subject, { failedBy, ...group }) => ({
    redriven: await fleet.deadLetters.redriveFailedBy(group, failedBy),
  }));
  return routes;
}

function nextPage({ path, params, query }: Request, outcome: Outcome): string {
  const subject = params.subject as string | undefined;
  if (subject === undefined) return '/dead-letters';
  if (query.from === 'inbox') return '/inbox';
  if (path.startsWith('/runs/')) return runPath(typeof query.parent === 'string' ? query.parent : subject);
  return 'done' in outcome && outcome.done === 'backlog-remove' ? '/backlogs' : backlogPath(subject);
}

/** `seen` marks what the form's page showed. A request from a program has none, and acts on the current state. */
function hasChanged(seen: string | undefined, now: string): boolean {
  return seen !== undefined && seen !== now;
}

async function conflicts(action: Promise<unknown>): Promise<boolean> {
  try {
    await action;
    return false;
  } catch (error) {
    if (error instanceof StepherdError && error.code === 'conflict') return true;
    throw error;
  }
}

async function sendOnce(fleet: Fleet, id: string, { text, messageId }: z.output<typeof messageSchema>): Promise<void> {
  await fleet.send(id, text.replaceAll('\r\n', '\n'), { messageId });
}

function jsonOrText(typed: string): unknown {
  try {
    return parseJson(typed);
  } catch {
    return typed;
  }
}
