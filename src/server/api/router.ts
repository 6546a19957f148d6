import { type RequestHandler, type Response, Router } from 'express';
import { z } from 'zod';
import { SMALL_BYTES } from '../../base/byte-budget.ts';
import { check } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Fleet } from '../../client/fleet.ts';
import { readSentOptions } from '../../client/sent-options.ts';
import { allow, only, roleOf } from '../access/guard.ts';
import type { Keyring } from '../access/tokens.ts';
import { sendProblem } from '../problems.ts';
import { readJsonBody } from './body.ts';
import { Memory, writeOut } from './memory.ts';
import { describeApi } from './openapi.ts';
import { PATH_PARAM, READERS, type Route, WRITTEN } from './route.ts';
import { ROUTES } from './table.ts';

// An unknown query is refused: if it were ignored, `POST /v1/pause?agent=refund` would pause every agent.
const NO_QUERY = z.strictObject({});

export function apiRoutes(fleet: Fleet, keyring: Keyring, closing: AbortSignal): Router {
  // Before any route is matched, so that a stranger's path and body are never decoded.
  const router = Router().use(['/v1', '/openapi.json'], allow(keyring, ...READERS));

  const memory = new Memory();
  for (const route of ROUTES) {
    router[route.method](patternOf(route), only(...route.roles), handlerOf(route, fleet, memory, closing));
  }
  for (const route of ROUTES) router.all(patternOf(route), refuseMethod(route));

  let document: object | undefined;
  return router
    .get('/openapi.json', (_request, response) => {
      document ??= describeApi(ROUTES);
      response.json(document);
    })
    .use('/v1', (_request, response) => {
      sendProblem(response, 404, 'There is no such route: see /openapi.json, and percent-encode any id in the path.');
    });
}

function patternOf({ path }: Route): string {
  return path.replace(PATH_PARAM, ':$1');
}

function handlerOf(route: Route, fleet: Fleet, memory: Memory, closing: AbortSignal): RequestHandler {
  return async (request, response) => {
    const query = check(route.query ?? NO_QUERY, request.query, 'The query');
    const sent = route.body && (await readJsonBody(request, route, memory));
    const releaseAnswer = route.answerLarge && (await memory.leaving.take(LIMITS.pageBytes));
    try {
      const answer = await route.handle({
        fleet,
        role: roleOf(response),
        params: request.params,
        query,
        body: checkBody(route, sent?.value),
        request,
        response,
        memory,
        stopSignal: () => stopSignal(response, closing),
      });
      if (answer === WRITTEN || route.events) response.end();
      else if (route.answerLarge) await sendLarge(response, answer, memory);
      else if (route.answer) response.json(answer);
      else response.status(204).end();
    } finally {
      sent?.release();
      releaseAnswer?.();
    }
  };
}

function checkBody({ body, bodyUnchecked }: Route, sent: unknown): unknown {
  if (!body || bodyUnchecked) return sent;
  return check(body, body instanceof z.ZodObject ? readSentOptions(body, sent) : sent, 'The body');
}

/** Resolves only once the caller has taken the answer, or gone. A server that is closing lets it go out. */
async function sendLarge(response: Response, answer: unknown, memory: Memory): Promise<void> {
  const json = Buffer.from(JSON.stringify(answer));
  response.type('json').set('Content-Length', String(json.length));
  if (json.length <= SMALL_BYTES) return void response.end(json);
  await writeOut(response, json, memory, stopSignal(response, new AbortController().signal));
  response.end();
}

function stopSignal(response: Response, closing: AbortSignal): AbortSignal {
  if (closing.aborted || response.closed) return AbortSignal.abort();
  const stop = new AbortController();
  const abort = (): void => {
    closing.removeEventListener('abort', abort);
    stop.abort();
  };
  closing.addEventListener('abort', abort);
  response.once('close', abort);
  return stop.signal;
}

function refuseMethod({ path }: Route): RequestHandler {
  const methods = ROUTES.filter((route) => route.path === path).map(({ method }) => method.toUpperCase());
  return (_request, response) => {
    sendProblem(response.set('Allow', methods.join(', ')), 405, `Use ${methods.join(' or ')} here.`);
  };
}
