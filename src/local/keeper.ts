// The program that owns a store's Redis, so that no command does. It runs in the store's folder.
// Each command holds a connection to it, which the kernel closes if the command dies. Redis runs while any is open.
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { withLock } from './lock.ts';
import type { RedisProgram } from './program.ts';
import { type RedisServer, startServer } from './server.ts';
import { isListening, KEEPER_SOCKET, makeShortcut, REDIS_SOCKET } from './sockets.ts';

/** The one line that a command is sent, once Redis is ready or has failed to start. */
export type Greeting = { url: string } | { error: string };

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
const FIRST_USER_WAIT_MS = 5_000;
const RESTART_MS = 1_000;
const OLD_SERVER_WAIT_MS = 30_000;

process.umask(0o077);
const program: RedisProgram = JSON.parse(process.argv[2] ?? '');
const shortcut = await makeShortcut(process.cwd());
const listener = createServer({ allowHalfOpen: true }, admit);
const users = new Set<Socket>();
let redis: RedisServer | undefined;
let lastTurn: Promise<unknown> = Promise.resolve();

const isKeeper = await withLock('keeper', listenUnlessTaken).catch(async (error) => {
  await shortcut.remove();
  throw error;
});
process.send?.('listening', () => {}); // the command that started us may be gone
if (isKeeper) setTimeout(() => inTurn(stopIfUnused), FIRST_USER_WAIT_MS);
else await shortcut.remove();

async function listenUnlessTaken(): Promise<boolean> {
  if (await isListening(KEEPER_SOCKET)) return false;
  await rm(KEEPER_SOCKET, { force: true });
  await once(listener.listen(KEEPER_SOCKET), 'listening');
  return true;
}

function admit(user: Socket): void {
  users.add(user);
  const leave = () => {
    users.delete(user);
    // Hung up on last, so that the last command's `close` returns when Redis has stopped.
    inTurn(() => stopIfUnused().finally(() => user.destroy()));
  };
  user.on('end', leave).on('error', leave).resume();
  inTurn(async () => user.write(`${JSON.stringify(await ensureRedis())}\n`));
}

/** Starts and stops never overlap. */
function inTurn(work: () => Promise<unknown>): void {
  lastTurn = lastTurn.then(work);
}

async function ensureRedis(): Promise<Greeting> {
  try {
    redis ??= await startRedis();
    return { url: redis.url };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

async function startRedis(): Promise<RedisServer> {
  // The server of a keeper that was killed may still be stopping, and two must never write the same files.
  const deadline = Date.now() + OLD_SERVER_WAIT_MS;
  while (await isListening(REDIS_SOCKET)) {
    if (Date.now() > deadline) throw new Error(`an earlier server still listens on its ${REDIS_SOCKET}`);
    await sleep(50);
  }
  const server = await startServer(program, { folder: shortcut.path, args: DURABLE, temporary: false });
  void server.ended.then(() => {
    redis = undefined;
    inTurn(restart);
  });
  return server;
}

/** On a full disk Redis may not start at all, and those who use it are waiting for it to come back. */
async function restart(): Promise<void> {
  if (users.size > 0 && 'error' in (await ensureRedis())) setTimeout(() => inTurn(restart), RESTART_MS);
}

async function stopIfUnused(): Promise<void> {
  if (users.size === 0) await redis?.close();
  if (users.size > 0) return; // perhaps one that came while Redis was stopping
  listener.close();
  await shortcut.remove();
  process.exit();
}
