import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { onTestFinished } from 'vitest';

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'local-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export const socketOf = (url) => url.slice('unix://'.length);

/** Sends one command on a connection of its own. */
export async function ask(url, command, ...args) {
  const redis = new Redis({ path: socketOf(url), retryStrategy: () => null }).on('error', () => {});
  return redis.call(command, ...args).finally(() => redis.disconnect());
}

export const serverPid = async (url) => Number(/process_id:(\d+)/.exec(await ask(url, 'info', 'server'))[1]);

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Calls a function of the built module in a process, and process group, of its own, which then stays alive. */
export async function callInProcess(name, args, env = {}) {
  const script = `
    const local = await import(${JSON.stringify(new URL('../../dist/local/index.js', import.meta.url))});
    const args = ${JSON.stringify(args)}, said = [];
    args.at(-1).say = (line) => said.push(line);
    process.on('message', () => {});
    process.send({ ...(await local.${name}(...args)), said });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], {
    env: { ...process.env, ...env },
    detached: true,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  onTestFinished(() => void child.kill('SIGKILL'));
  const [result] = await once(child, 'message');
  return { ...result, signalGroup: (signal) => process.kill(-child.pid, signal) && exited };
}
