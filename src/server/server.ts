import { once, setMaxListeners } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { z } from 'zod';
import type { Fleet } from '../client/fleet.ts';
import { check, StepherdError } from '../run/errors.ts';
import type { Logger } from '../run/log.ts';
import { signInLink } from './access/sign-in.ts';
import { Keyring, type Tokens } from './access/tokens.ts';
import { createApp } from './app.ts';
import { openBoard } from './board/board.ts';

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
// Node's default of 511 drops connections when thousands of waiting clients come back at once.
const BACKLOG = 4096;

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

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is in use, so stop what is using it or set PORT to another',
  EACCES: 'this user may not open the port, so set PORT to 1024 or above',
};

async function listen(server: HttpServer, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host, BACKLOG), 'listening');
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const remedy = REMEDIES[code] ?? `set HOST to an address of this machine (${code})`;
    throw new StepherdError('unavailable', `Cannot listen on ${authority(host, port)}: ${remedy}.`, { cause: error });
  }
  // "Every interface" is not an address that a browser can open.
  const reachable = host === '0.0.0.0' || host === '::' ? 'localhost' : host;
  return `http://${authority(reachable, (server.address() as AddressInfo).port)}`;
}

function authority(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
