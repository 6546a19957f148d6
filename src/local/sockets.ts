import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const REDIS_SOCKET = 'redis.sock';
export const KEEPER_SOCKET = 'keeper.sock';

/** Connects, or gives undefined when nothing listens there. */
export function tryConnect(path: string): Promise<Socket | undefined> {
  return new Promise((resolve, reject) => {
    const socket = connect(path, () => resolve(socket));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (['ENOENT', 'ECONNREFUSED', 'ECONNRESET'].includes(error.code ?? '')) resolve(undefined);
      else reject(error);
    });
  });
}

export async function isListening(path: string): Promise<boolean> {
  return (await tryConnect(path))?.destroy() !== undefined;
}

/** The first line that the other side sends, or undefined if it hangs up first. */
export function firstLine(socket: Socket): Promise<string | undefined> {
  return new Promise((resolve) => {
    let text = '';
    socket.setEncoding('utf8').on('close', () => resolve(undefined));
    socket.on('data', (chunk) => {
      text += chunk;
      if (text.includes('\n')) resolve(text.slice(0, text.indexOf('\n')));
    });
  });
}

/** A new folder of mode 700 with a name that nobody can foresee, whose sockets' paths fit the limit and a URL. */
export function makePrivateFolder(): Promise<string> {
  const parent = /^\/[\w/.-]{1,60}$/.test(tmpdir()) ? tmpdir() : '/tmp';
  return mkdtemp(join(parent, 'stepherd-'));
}

/** Another way into `folder`, however deep it lies: a socket's path may have only about 100 bytes. */
export async function makeShortcut(folder: string): Promise<{ path: string; remove(): Promise<void> }> {
  const parent = await makePrivateFolder();
  const path = join(parent, 'store');
  await symlink(folder, path);
  return { path, remove: () => rm(parent, { recursive: true, force: true }) };
}
