import { Router } from 'express';
import type { Fleet } from '../client/fleet.ts';
import { sendProblem } from './problems.ts';

/** `whyNotReady` gives any reason that this process has, apart from Redis. */
export function healthRoutes({ store }: Fleet, whyNotReady?: () => string | undefined): Router {
  return Router()
    .get('/healthz', (_request, response) => response.json({ status: 'ok' }))
    .get('/readyz', async (_request, response) => {
      const reason = whyNotReady?.();
      if (reason) return sendProblem(response, 503, reason);
      // Anyone may ask, so the answer does not say where Redis is.
      await store.redis.ping().then(
        () => response.json({ status: 'ok' }),
        () => sendProblem(response, 503, 'Redis does not answer.'),
      );
    });
}
