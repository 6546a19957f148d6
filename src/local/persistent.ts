import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { chmod, lstat, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { StepherdError } from '../base/errors.ts';
import { programPath } from '../base/package.ts';
import { isDiskFull } from '../store/redis/local-store.ts';
import type { Greeting } from './keeper.ts';
import { findRedisProgram, plainEnv, type RedisProgram, type Say } from './program.ts';
import type { PrivateRedis } from './server.ts';
import { firstLine, KEEPER_SOCKET, makeShortcut, tryConnect } from './sockets.ts';

interface LocalRedisOptions {
  /** Whether to make the store if the folder has none. A command that only reads does not. */
  create: boolean;
  say?: Say;
}

/** Joins the persistent Redis of `folder`, starting it if nobody has. It runs until its last user closes or dies. */
export async function openLocalRedis(folder: string, options: LocalRedisOptions): Promise<PrivateRedis | undefined> {
  const store = resolve(folder, '.stepherd');
  if (!options.create && !existsSync(store)) return undefined;
  await prepareStore(store);

  // More than one try, because a keeper may be on its way out just as we arrive.
  for (let tries = 0; tries < 5; tries++) {
    const redis = await joinKeeper(store);
    if (redis) return redis;
    await startKeeper(store, await findRedisProgram(options));
  }
  throw cannotUse(store, 'its Redis keeps stopping');
}

/** The sockets lie inside the store, so its owner and mode are what keep other users out. */
async function prepareStore(store: string): Promise<void> {
  try {
    if (!existsSync(store)) await mkdir(store, { recursive: true, mode: 0o700 });
    const stats = await lstat(store);
    if (!stats.isDirectory()) throw new Error('it is a file or a link, not a folder');
    if (process.getuid && stats.uid !== process.getuid()) throw new Error('it belongs to another user');
    await chmod(store, 0o700);
    const ignoreFile = join(store, '.gitignore');
    if (!existsSync(ignoreFile)) await writeFile(ignoreFile, '*\n');
  } catch (error) {
    throw cannotUse(store, (error as Error).message);
  }
}

async function joinKeeper(store: string): Promise<PrivateRedis | undefined> {
  const shortcut = await makeShortcut(store);
  const connecting = tryConnect(join(shortcut.path, KEEPER_SOCKET)).then(async (socket) => {
    if (!socket) return undefined;
    const closed = new Promise<void>((done) => socket.on('close', () => done()));
    return { socket, closed, greeting: firstLine(socket) };
  });
  const keeper = await connecting.finally(shortcut.remove);
  const line = await keeper?.greeting;
  if (!keeper || line === undefined) return undefined;

  const close = () => {
    keeper.socket.ref().end();
    return keeper.closed;
  };
  const greeting: Greeting = JSON.parse(line);
  if ('error' in greeting) {
    await close();
    throw cannotUse(store, greeting.error);
  }
  keeper.socket.unref();
  return { url: greeting.url, close };
}

/** Returns once a keeper listens: this one, or one that another command started at the same moment. */
async function startKeeper(store: string, program: RedisProgram): Promise<void> {
  const keeper = spawn(process.execPath, [programPath('local/keeper'), JSON.stringify(program)], {
    cwd: store,
    env: plainEnv(),
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const stderr = keeper.stderr as NonNullable<typeof keeper.stderr>;
  const complaint = text(stderr).catch(() => '');
  const listening = await Promise.race([once(keeper, 'message'), complaint]);
  if (typeof listening === 'string' && listening)
    throw cannotUse(store, /^\w*Error.*/m.exec(listening)?.[0] ?? listening);
  stderr.destroy();
  if (keeper.connected) keeper.disconnect();
  keeper.unref();
}

function cannotUse(store: string, cause: string): StepherdError {
  const remedy = isDiskFull(dirname(store)) ? 'Its disk is full: free some space' : 'Fix that';
  return new StepherdError('unavailable', `Cannot use the local store ${store}: ${cause}. ${remedy}, and try again.`);
}
