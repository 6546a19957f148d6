import { STATUS_CODES } from 'node:http';
import { finished } from 'node:stream';
import type { ErrorRequestHandler, Request, Response } from 'express';
import { type ErrorCode, StepherdError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Role } from './access/tokens.ts';
import { problemPage } from './pages/plain.ts';

/** RFC 9457, with the `code` and `fields` of a `StepherdError`. */
export interface Problem {
  title: string;
  status: number;
  detail: string;
  code: string;
  fields: string[];
}

const API_PATH = /^\/(v1\/|openapi\.json)/i;

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  unavailable: 503,
};

/** Only the messages that we wrote for users leave the server. Any other goes to the log. */
export function answerErrors(logger: Logger): ErrorRequestHandler {
  return (error, request, response, _next) => {
    if (response.headersSent) return response.destroy();
    if (error instanceof StepherdError) return send(response, problemOf(error, response.locals.role));
    if (error instanceof URIError)
      return sendProblem(response, 400, 'Cannot read the path: percent-encode it as UTF-8.');
    // Express's own refusals are not logged: they carry the body, which may hold a token.
    if (error.status >= 400 && error.status < 500)
      return sendProblem(response, error.status, 'Cannot read the request.');
    logger.error({ method: request.method, path: request.path, stack: error.stack }, 'A request failed');
    sendProblem(response, 500, "The request failed: see the server's log.");
  };
}

export function problemOf({ code, message, fields }: StepherdError, role?: Role): Problem {
  // The error's own message names Redis's address, which callers must not learn.
  const hidden = code === 'unavailable' && role !== 'operator';
  const detail = hidden ? 'Redis is down or full: try again shortly.' : message;
  return { ...problem(STATUS_OF[code] ?? 500, detail), code, fields };
}

export function sendProblem(response: Response, status: number, detail: string): void {
  send(response, problem(status, detail));
}

function problem(status: number, detail: string): Problem {
  const title = STATUS_CODES[status] ?? 'Error';
  const known = Object.entries(STATUS_OF).find(([, its]) => its === status)?.[0];
  return { title, status, detail, code: known ?? title.toLowerCase().replaceAll(' ', '_'), fields: [] };
}

/** A page for a browser, and JSON for a program. */
function send(response: Response, problem: Problem): void {
  response.status(problem.status);
  if (problem.status === 503) response.set('Retry-After', '1');
  if (wantsPage(response.req)) {
    response.send(problemPage(problem.title, problem.detail));
    return;
  }

  const json = Buffer.from(JSON.stringify(problem));
  response.type('application/problem+json').set('Content-Length', String(json.length)).write(json);
  // The answer is out. Closing now would cut off a client that reads nothing until it has sent its whole body.
  finished(response.req.resume(), () => response.end());
}

/** Whether to answer with a page. API paths never do, since some HTTP libraries ask for HTML by default. */
export function wantsPage(request: Request): boolean {
  return !API_PATH.test(request.originalUrl) && request.accepts('json', 'html') === 'html';
}
