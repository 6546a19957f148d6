import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** Takes the fleet's webhooks. `ended` has the status that it was told for each run. */
export async function startReceiver() {
  const ended = new Map();
  const refusals = [];
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    if (refusals.length > 0) return refusals.shift()(response);
    if (body.type === 'run.ended') ended.set(body.run.id, body.run.status);
    response.writeHead(204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    ended,
    webhook: {
      url: `http://127.0.0.1:${server.address().port}`,
      secret: `whsec_${randomBytes(32).toString('base64')}`,
    },
    /** Has `refuse` answer one request, and resolves when it has. */
    refuseOne: (refuse) => new Promise((done) => refusals.push((response) => done(refuse(response)))),
    close: () => server.close().closeAllConnections(),
  };
}
