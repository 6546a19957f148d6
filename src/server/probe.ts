import { createServer } from 'node:http';
import express from 'express';
import type { Logger } from '../base/log.ts';
import type { Fleet } from '../client/fleet.ts';
import { allow } from './access/guard.ts';
import { Keyring, type Tokens } from './access/tokens.ts';
import { strictHeaders } from './headers.ts';
import { healthRoutes } from './health.ts';
import { listen } from './listen.ts';
import { answerMetrics } from './metrics.ts';
import { answerErrors, sendProblem } from './problems.ts';

export interface ProbeOptions {
  /** It stays open when the server closes. */
  fleet: Fleet;
  host: string;
  port: number;
  /** With neither, only the health checks are served. */
  tokens: Pick<Tokens, 'metrics' | 'operator'>;
  logger: Logger;
  whyNotReady(): string | undefined;
}

export interface ProbeServer {
  readonly url: string;
  close(): Promise<void>;
}

/** What a worker serves on its port: the health checks and `/metrics`. */
export async function startProbeServer(options: ProbeOptions): Promise<ProbeServer> {
  const { fleet, host, port, tokens, logger, whyNotReady } = options;
  const app = express().use(strictHeaders, healthRoutes(fleet, whyNotReady));
  if (tokens.metrics || tokens.operator)
    app.get('/metrics', allow(new Keyring(tokens), 'metrics', 'operator'), answerMetrics(fleet));
  app.use((_request, response) =>
    sendProblem(response, 404, 'A worker serves only /healthz, /readyz and, to the STEPHERD_METRICS_TOKEN, /metrics.'),
  );
  app.use(answerErrors(logger));

  const server = createServer(app);
  return {
    url: await listen(server, host, port),
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
