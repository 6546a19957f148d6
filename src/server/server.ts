import { once } from 'node:events';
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

const addressSchema = z.object({
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65_535),
});

/** Serves the board. It keeps no state, so any number can run side by side. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { fleet, logger = fleet.store.logger } = options;
  const { host, port } = check(addressSchema, options, "The server's address");
  const keyring = new Keyring(options.tokens);
  const board = openBoard(fleet);
  const server = createServer(createApp({ fleet, keyring, board, logger }));
  const url = await listen(server, host, port);

  return {
    url,
    get signInUrl(): string {
      return url + (keyring.has('operator') ? signInLink(keyring, 'operator') : '/sign-in');
    },
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
      await board.close();
    },
  };
}

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is in use, so stop what is using it or set PORT to another',
  EACCES: 'this user may not open the port, so set PORT to 1024 or above',
};

async function listen(server: HttpServer, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening');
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
