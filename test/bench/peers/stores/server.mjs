import { execFile, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const START_MS = 60_000;

export const newFolder = () => mkdtempSync(join(tmpdir(), 'stepherd-bench-'));
export const words = (text) => text.trim().split(/\s+/);

/** Starts a server in `folder`, and waits until `ready` stops throwing. Closing it removes the folder. */
export async function startServer(command, args, { folder, ready, stopWith = 'SIGKILL', ...options }) {
  const server = spawn(command, args, { ...spawnOptions(folder, options), stdio: ['ignore', 'ignore', 'pipe'] });
  let said = '';
  const hear = (text) => {
    said = `${said}${text}`.slice(-2000);
  };
  server.on('error', hear).stderr.on('data', hear);
  const closed = new Promise((resolve) => server.on('close', resolve));
  const close = async () => {
    server.kill(stopWith);
    await closed;
    rmSync(folder, { recursive: true, force: true });
  };

  const deadline = Date.now() + START_MS;
  for (;;) {
    try {
      await ready();
      return { pid: server.pid, close };
    } catch (error) {
      const ended = await Promise.race([closed.then(() => true), sleep(100, false)]);
      if (!ended && Date.now() < deadline) continue;
      await close();
      throw new Error(`${command} did not start: ${error.message}\n${said}`);
    }
  }
}

export function runProgram(command, args, { folder, ...options }) {
  return promisify(execFile)(command, args, spawnOptions(folder, options));
}

/** Only PATH is inherited, so that no setting of this shell can change what is measured, or where it connects. */
function spawnOptions(folder, { env, ...options }) {
  return { cwd: folder, env: { PATH: process.env.PATH, HOME: folder, ...env }, ...options };
}
