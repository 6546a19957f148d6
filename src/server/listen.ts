import { once } from 'node:events';
import type { Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { StepherdError } from '../base/errors.ts';

// Node's default of 511 drops connections when thousands of waiting clients come back at once.
const BACKLOG = 4096;

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is in use, so stop what is using it or set PORT to another',
  EACCES: 'this user may not open the port, so set PORT to 1024 or above',
};

/** Opens the port and gives the address, or says what to change. */
export async function listen(server: HttpServer, host: string, port: number): Promise<string> {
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
