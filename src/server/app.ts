import express, { type Express } from 'express';
import type { Logger } from '../base/log.ts';
import type { Fleet } from '../client/fleet.ts';
import { allow } from './access/guard.ts';
import { signInRoutes, signOutRoutes } from './access/sign-in.ts';
import type { Keyring } from './access/tokens.ts';
import { apiRoutes } from './api/router.ts';
import { BOARD_PATH, type Board } from './board/board.ts';
import { strictHeaders } from './headers.ts';
import { healthRoutes } from './health.ts';
import { answerMetrics } from './metrics.ts';
import { pageRoutes } from './pages/routes.ts';
import { answerErrors, sendProblem } from './problems.ts';

interface Parts {
  fleet: Fleet;
  keyring: Keyring;
  board: Board;
  logger: Logger;
  /** Aborts when the server begins to close. */
  closing: AbortSignal;
}

/** Every route, each behind its guard. Whatever follows the operator's guard is the operator's alone. */
export function createApp({ fleet, keyring, board, logger, closing }: Parts): Express {
  const app = express().disable('etag');
  app.use(strictHeaders);

  app.use(apiRoutes(fleet, keyring, closing));
  app.use(healthRoutes(fleet));
  app.use(signInRoutes(keyring, logger));

  app.get('/metrics', allow(keyring, 'metrics', 'operator'), answerMetrics(fleet));

  app.use('/sign-out', allow(keyring, 'approver', 'operator'));
  app.use(signOutRoutes());
  app.use(pageRoutes(fleet, keyring));

  app.use(allow(keyring, 'operator'));
  app.use(BOARD_PATH, board.routes);

  app.use((_request, response) => sendProblem(response, 404, 'There is nothing at this address.'));
  app.use(answerErrors(logger));
  return app;
}
