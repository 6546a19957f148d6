import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StepherdError } from '../base/errors.ts';
import type { RedisProgram } from './program.ts';
import { firstLine, REDIS_SOCKET, tryConnect } from './sockets.ts';

/** A Redis that this process may use until it calls `close`, or ends. */
export interface PrivateRedis {
  /** `unix:///path/to/redis.sock` */
  url: string;
  close(): Promise<void>;
}

export interface RedisServer extends PrivateRedis {
  ended: Promise<void>;
}

interface ServerOptions {
  /** Where its socket and data go. The path must be short. */
  folder: string;
  args: string[];
  /** Whether the folder goes when the server does. */
  temporary: boolean;
}

// Runs the server until standard input closes, which the kernel does however the parent ends, even by SIGKILL.
const LEASH = `
  signal=$1 discard=$2; shift 2
  trap '' PIPE
  exec 3<&0
  "$@" 3<&- & server=$!
  { read -r _ <&3; kill -s "$signal" "$server"; } >/dev/null 2>&1 & watcher=$!
  wait "$server"
  kill "$watcher" 2>/dev/null
  [ -z "$discard" ] || command -p rm -rf -- "$discard"
`;

/** Starts a server on a unix socket and waits until it has loaded its data. It ends when this process does. */
export async function startServer(program: RedisProgram, options: ServerOptions): Promise<RedisServer> {
  const { folder, args, temporary } = options;
  const ending = temporary ? ['KILL', folder] : ['TERM', ''];
  const access = ['--port', '0', '--unixsocket', REDIS_SOCKET, '--unixsocketperm', '700'];
  const command = [program.command, ...access, '--save', '', '--maxmemory-policy', 'noeviction', ...args];
  // Detached, so that Ctrl-C reaches only the parent, which still needs Redis to hand back its steps.
  const leash = spawn('/bin/sh', ['-c', LEASH, 'stepherd-redis', ...ending, ...command], {
    cwd: folder,
    env: program.env,
    detached: true,
  });

  let log = '';
  let running = true;
  const remember = (text: unknown) => {
    log = `${log}${text}`.slice(-2000);
  };
  const outputs = [leash.stdout, leash.stderr].map((output) => output.on('data', remember) as Socket);
  const ended = new Promise<void>((resolve) => {
    leash.on('error', remember).on('close', () => {
      running = false;
      resolve();
    });
  });

  const socketPath = join(folder, REDIS_SOCKET);
  while (!(await isReady(socketPath))) {
    if (!running) {
      const lastWords = log.trim().split(/\n+/).slice(-3).join(' ');
      throw new StepherdError('unavailable', `${program.command} stopped as it started: ${lastWords}`);
    }
    await sleep(10);
  }

  // A forgotten server must not keep its parent alive.
  const handles = [leash, ...outputs];
  for (const handle of handles) handle.unref();
  return {
    url: `unix://${socketPath}`,
    ended,
    close() {
      if (running) for (const handle of handles) handle.ref();
      leash.stdin.destroy();
      return ended;
    },
  };
}

async function isReady(socketPath: string): Promise<boolean> {
  const socket = await tryConnect(socketPath);
  if (!socket) return false;
  socket.write('PING\r\n');
  const reply = await firstLine(socket);
  socket.destroy();
  return reply !== undefined && !reply.startsWith('-LOADING');
}
