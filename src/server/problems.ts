import { STATUS_CODES } from 'node:http';
import type { ErrorRequestHandler, Request, Response } from 'express';
import { type ErrorCode, StepherdError } from '../run/errors.ts';
import type { Logger } from '../run/log.ts';
import { problemPage } from './pages/pages.ts';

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
    if (error instanceof StepherdError) return sendProblem(response, STATUS_OF[error.code] ?? 500, error.message);
    // Express's own refusals are not logged: they carry the body, which may hold a token.
    if (error.status >= 400 && error.status < 500)
      return sendProblem(response, error.status, 'Cannot read the request.');
    logger.error({ method: request.method, path: request.path, stack: error.stack }, 'A request failed');
    sendProblem(response, 500, "The request failed: see the server's log.");
  };
}

/** A page for a browser, and RFC 9457 JSON for a program. */
export function sendProblem(response: Response, status: number, detail: string): void {
  const title = STATUS_CODES[status] ?? 'Error';
  response.status(status);
  if (wantsPage(response.req)) response.send(problemPage(title, detail));
  else response.type('application/problem+json').json({ title, status, detail });
}

export function wantsPage(request: Request): boolean {
  return request.accepts('json', 'html') === 'html';
}
