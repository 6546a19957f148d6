import { setMaxListeners } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import { z } from 'zod';
import { check } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Fleet } from '../client/fleet.ts';
import { signInLink } from './access/sign-in.ts';
import { Keyring, type Tokens } from './access/tokens.ts';
import { createApp } from './app.ts';
import { openBoard } from './board/board.ts';
import { listen } from './listen.ts';

export interface ServerOptions {
  /** It stays open when the server closes. */
  fleet: Fleet;
  /** Default: 127.0.0.1, which only this machine can reach. */
  host?: string;
  /** 0 takes any free port. */
  port: number;
  tokens: Tokens;
  /** Default: the fleet's. */
  logger?: Logger;
}

export interface Server {
  readonly url: string;
  /** Signs a browser in as the operator for an hour after it is read. Show it on a terminal, never in a log. */
  readonly signInUrl: string;
  close(): Promise<void>;
}

// Longer than a load balancer's usual minute, or it would send requests on connections that we are closing.
const KEEP_ALIVE_MS = 65_000;
const DRAIN_MS = 2000;

const addressSchema = z.object({
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65_535),
});

/** Serves the API, the pages and the board. It keeps no state, so any number can run side by side. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { fleet, logger = fleet.store.logger } = options;
  const { host, port } = check(addressSchema, options, "The server's address");
  const keyring = new Keyring(options.tokens);
  const board = openBoard(fleet);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const server = createServer(
    { keepAliveTimeout: KEEP_ALIVE_MS },
    createApp({ fleet, keyring, board, logger, closing: closing.signal }),
  );
  const url = await listen(server, host, port);

  return {
    url,
    get signInUrl(): string {
      return url + (keyring.has('operator') ? signInLink(keyring, 'operator') : '/sign-in');
    },
    async close(): Promise<void> {
      closing.abort();
      await drain(server);
      await board.close();
    },
  };
}

/** Lets the answers under way go out, and then cuts whatever is left. */
async function drain(server: HttpServer): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const cut = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(sweep);
  clearTimeout(cut);
}
