import { finished } from 'node:stream';
import type { Response } from 'express';
import { z } from 'zod';
import { check } from '../../../base/errors.ts';
import { hasEnded, type RunEvent } from '../../../run/run.ts';
import type { Role } from '../../access/tokens.ts';
import { streamJournal } from '../journal-stream.ts';
import { type Exchange, READERS, type Route, route } from '../route.ts';
import { eventSchema, publicEventSchema } from '../schemas.ts';

// Well inside the minute after which most proxies cut a silent connection.
const KEEP_ALIVE_MS = 15_000;

const PATH = '/v1/runs/{id}/events';
const lastEventId = z
  .string()
  .regex(/^\d{1,15}$/, 'pass the id of an earlier event')
  .optional();

export const eventRoutes: Route[] = [
  route({
    name: 'watch',
    summary: "Stream a run's events until it ends",
    method: 'get',
    path: PATH,
    roles: READERS,
    headers: z.object({ 'Last-Event-ID': lastEventId }),
    events: z.union([eventSchema, publicEventSchema]),
    statuses: {
      200: "Server-sent events, past and then live. Only the operator's hold results and exceptions.",
      204: 'The run has ended and no event is left, which tells an EventSource to stop.',
    },
    handle: streamEvents,
  }),
];

async function streamEvents(exchange: Exchange<typeof PATH>): Promise<void> {
  const { fleet, role, params, request, response, stopSignal } = exchange;
  const after = Number(check(lastEventId, request.get('Last-Event-ID') || undefined, 'Last-Event-ID') ?? -1);
  const run = await fleet.get(params.id);
  const signal = stopSignal();
  // An ended run may have nothing left to say, and then the answer is no stream.
  if (hasEnded(run)) response.status(204);
  else openStream(response);
  if (request.method === 'HEAD') return;

  const show = (event: RunEvent): string => {
    if (!response.headersSent) openStream(response);
    return frame(event, role);
  };
  try {
    await streamJournal(exchange, fleet.watchSlices(run.id, { after, until: 'ended', signal }), show, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
    // The connection is cut rather than ended cleanly, so that the reader does not take it for the end of the run.
    response.destroy();
  }
}

function openStream(response: Response): void {
  response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' }).flushHeaders();
  const keepAlive = setInterval(() => {
    if (!response.writableEnded && !response.writableNeedDrain) response.write(': keep-alive\n\n');
  }, KEEP_ALIVE_MS);
  finished(response, () => clearInterval(keepAlive));
}

function frame(event: RunEvent, role: Role): string {
  const shown = role === 'operator' ? event : publicEventSchema.parse(event);
  return `id: ${event.id}\nevent: ${event.type}\ndata: ${JSON.stringify(shown)}\n\n`;
}
