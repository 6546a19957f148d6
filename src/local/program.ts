import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { StepherdError } from '../base/errors.ts';
import { condaForge, debian } from './downloads.ts';
import { withLock } from './lock.ts';

export interface RedisProgram {
  command: string;
  /** The whole environment to start it with. It holds none of this process's secrets. */
  env: Record<string, string>;
}

/** Tells the user one line, such as that a download has begun. */
export type Say = (line: string) => void;

/** Finds Redis 7 or later, or Valkey. A machine that has neither gets one downloaded into the user's cache. */
export async function findRedisProgram({ say }: { say?: Say } = {}): Promise<RedisProgram> {
  const setting = process.env.STEPHERD_REDIS_SERVER;
  if (setting) return namedProgram(setting);
  if (process.platform === 'win32') throw noRedis([]);

  const cache = join(cacheHome(), 'stepherd', `redis-${process.platform}-${process.arch}`);
  const installed = await firstUsable([...onPath('redis-server'), ...onPath('valkey-server')].map(asInstalled));
  return installed ?? (await unpackedIn(cache)) ?? (await download(cache, say));
}

async function namedProgram(name: string): Promise<RedisProgram> {
  const program = await firstUsable((name.includes('/') ? [resolve(name)] : onPath(name)).map(asInstalled));
  if (program) return program;
  throw new StepherdError(
    'no_redis',
    `STEPHERD_REDIS_SERVER is "${name}", which does not run as Redis 7 or later, or as Valkey. Correct it or unset it.`,
  );
}

async function download(cache: string, say?: Say): Promise<RedisProgram> {
  const failures: string[] = [];
  for (const source of [debian, condaForge].filter(({ tool }) => onPath(tool).length > 0)) {
    try {
      await mkdir(join(cache, '..'), { recursive: true, mode: 0o700 });
      return await withLock(cache, async () => {
        const theirs = await unpackedIn(cache); // another process may have got there first
        if (theirs) return theirs;
        say?.(`No Redis 7 or later is installed. Downloading one from ${source.name} into ${cache}, once.`);
        return fillCache(cache, source.unpack);
      });
    } catch (error) {
      failures.push(`The download from ${source.name} failed: ${(error as Error).message}.`);
    }
  }
  throw noRedis(failures);
}

/** The cache appears by one rename, so nobody finds half a download. */
async function fillCache(cache: string, unpack: typeof debian.unpack): Promise<RedisProgram> {
  const scratch = await mkdtemp(`${cache}.partial-`);
  try {
    const root = join(scratch, 'root');
    await unpack(root, scratch);
    await rm(cache, { recursive: true, force: true });
    await rename(root, cache);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  const program = await unpackedIn(cache);
  if (!program) throw new Error('its Redis is older than 7, or does not run here');
  return program;
}

async function unpackedIn(root: string): Promise<RedisProgram | undefined> {
  const folders = await readdir(join(root, 'usr/lib')).catch(() => []);
  const libraries = folders.filter((name) => name.includes('-linux-')).map((name) => join(root, 'usr/lib', name));
  return firstUsable([
    // A link to a program that acts by the name it is called by: it must never be resolved.
    { command: join(root, 'usr/bin/redis-server'), env: { ...plainEnv(), LD_LIBRARY_PATH: libraries.join(delimiter) } },
    asInstalled(join(root, 'bin/valkey-server')),
  ]);
}

async function firstUsable(programs: RedisProgram[]): Promise<RedisProgram | undefined> {
  for (const program of programs) {
    const answer = await promisify(execFile)(program.command, ['--version'], {
      env: program.env,
      timeout: 30_000,
    }).catch(() => undefined);
    // Valkey's versions begin at 7.
    if (Number(answer?.stdout.match(/\bv=(\d+)\./)?.[1]) >= 7) return program;
  }
  return undefined;
}

function asInstalled(command: string): RedisProgram {
  return { command, env: plainEnv() };
}

/** Only what a program, or a version manager's stand-in for it, needs in order to start. */
export function plainEnv(): Record<string, string> {
  const names = ['PATH', 'HOME', 'LD_LIBRARY_PATH', 'TMPDIR'];
  return Object.fromEntries(names.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])));
}

function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).filter(existsSync);
}

function cacheHome(): string {
  const setting = process.env.XDG_CACHE_HOME;
  return setting && isAbsolute(setting) ? setting : join(homedir(), '.cache');
}

const INSTALL_COMMANDS = {
  brew: 'brew install valkey',
  'apt-get': 'sudo apt-get install redis-server',
  dnf: 'sudo dnf install valkey',
  pacman: 'sudo pacman -S valkey',
  apk: 'sudo apk add valkey',
};

function noRedis(failures: string[]): StepherdError {
  return new StepherdError('no_redis', ['Found no Redis 7 or later, and no Valkey.', ...failures, remedy()].join(' '));
}

function remedy(): string {
  if (process.platform === 'win32') return 'Run this inside WSL, or set REDIS_URL.';
  const command =
    process.platform === 'darwin'
      ? INSTALL_COMMANDS.brew
      : Object.entries(INSTALL_COMMANDS).find(([tool]) => onPath(tool).length > 0)?.[1];
  return command ? `Install it with: ${command}` : 'Install either, and put it on PATH or in STEPHERD_REDIS_SERVER.';
}
