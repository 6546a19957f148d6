import { type Request, type RequestHandler, Router, urlencoded } from 'express';
import { z } from 'zod';
import type { Fleet } from '../../client/fleet.ts';
import { plural } from '../../run/figures.ts';
import { parseOr } from '../../run/json.ts';
import { readFields } from './input.ts';
import { backlogPath, runPath, withQuery } from './paths.ts';

/** What the next page says. The address carries only the key, so that a link cannot put words on a page. */
const DONE = {
  approve: 'The call is approved.',
  deny: 'The call is denied.',
  happened: 'The call is recorded as done.',
  'not-happened': 'The call will run again.',
  cancel: 'No further call of this run will start.',
  send: 'The message is sent.',
  redrive: 'The run is redriven.',
  'backlog-pause': 'The backlog is paused. Calls in flight still end.',
  'backlog-resume': 'The backlog goes on.',
  'backlog-redrive': 'The failed rows are redriven.',
  'backlog-cancel': 'The backlog is cancelled.',
  'backlog-remove': 'The backlog is removed.',
};

const text = z.string().optional();
const decisionSchema = z.object({ call: z.string(), by: z.string().trim(), reason: text, result: text });
const capSchema = z.object({ maxUsd: z.coerce.number().optional() });
const redriveSchema = capSchema.extend({ restart: z.stringbool().optional() });
const groupSchema = z.object({ agent: z.string(), reason: z.string(), limit: z.coerce.number() });

/** The pages' forms. The guards also refuse other sites' requests. */
export function actionRoutes(
  fleet: Fleet,
  { operator, approver }: Record<'operator' | 'approver', RequestHandler>,
): Router {
  const routes = Router();
  const form: RequestHandler = urlencoded({ limit: '1mb' });
  // Ids travel in the address: a browser rewrites the line breaks in a form's fields.
  const fieldsOf = (request: Request): object => ({ ...request.body, ...request.query });

  function onRun<Schema extends z.ZodType>(
    action: keyof typeof DONE,
    guard: RequestHandler,
    schema: Schema,
    act: (id: string, fields: z.output<Schema>) => Promise<unknown>,
  ): void {
    routes.post(`/runs/:id/${action}`, guard, form, async (request, response) => {
      const id = request.params.id as string;
      await act(id, readFields(schema, fieldsOf(request)));
      response.redirect(303, withQuery(request.query.from === 'inbox' ? '/inbox' : runPath(id), { done: action }));
    });
  }

  onRun('approve', approver, decisionSchema, (id, { call, by }) => fleet.approve(id, call, { by }));
  onRun('deny', approver, decisionSchema, (id, { call, by, reason }) => fleet.deny(id, call, { by, reason }));
  onRun('happened', approver, decisionSchema, (id, { call, by, result }) =>
    fleet.resolve(id, call, { by, happened: true, result: result && parseOr(result, result) }),
  );
  onRun('not-happened', approver, decisionSchema, (id, { call, by }) =>
    fleet.resolve(id, call, { by, happened: false }),
  );
  onRun('cancel', operator, z.object({ by: text, reason: text }), (id, options) => fleet.cancel(id, options));
  onRun('send', operator, z.object({ text: z.string() }), (id, { text }) =>
    fleet.send(id, text.replaceAll('\r\n', '\n')),
  );
  onRun('redrive', operator, redriveSchema, (id, options) => fleet.redrive(id, options));

  for (const action of ['pause', 'resume', 'redrive', 'cancel', 'remove'] as const) {
    routes.post(`/backlogs/:name/${action}`, operator, form, async (request, response) => {
      const name = request.params.name as string;
      if (action === 'resume') await fleet.backlogs.resume(name, readFields(capSchema, request.body));
      else await fleet.backlogs[action](name);
      const next = action === 'remove' ? '/backlogs' : backlogPath(name);
      response.redirect(303, withQuery(next, { done: `backlog-${action}` }));
    });
  }

  return routes.post('/dead-letters/redrive', operator, form, async (request, response) => {
    const { count } = await fleet.deadLetters.redrive(readFields(groupSchema, fieldsOf(request)));
    response.redirect(303, withQuery('/dead-letters', { redriven: count }));
  });
}

export function describeDone({ done, redriven }: Request['query']): string | undefined {
  if (/^\d+$/.test(String(redriven))) return `Redrove ${plural(Number(redriven), 'dead letter')}.`;
  return Object.entries(DONE).find(([action]) => action === done)?.[1];
}
