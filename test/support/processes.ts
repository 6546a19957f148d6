import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inject, onTestFinished, vi } from 'vitest';
import { findRedisProgram } from '../../src/local/program.ts';
import { startServer } from '../../src/local/server.ts';

/**
 * Real worker processes, built from `dist/`, which end with the test. They serve the agent `helper`, whose tools
 * `read`, `idempotent`, `keyed` and `once` write their start and end to a ledger outside Redis. A call's input may have:
 * `n`, its number in the run; `ms`, how long it takes; `hold`, to block its first attempt until `release()`;
 * `sleepMs`, for `ctx.sleep`; and `die`, to kill its process. With `withChild`, those tools are its sub-agent `scout`'s.
 */
export function workerProcesses({ redisUrl, claude }, defaults = {}) {
  const workers = [];
  const folder = scratchFolder(() => Promise.all(workers.map((worker) => worker.kill())));
  writeFileSync(join(folder, 'ledger'), '');

  /** The entries `{ event, pid, run, tool, n, key }` that have the given fields. */
  const ledger = (wanted = {}) =>
    readFileSync(join(folder, 'ledger'), 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((entry) => Object.entries(wanted).every(([name, value]) => entry[name] === value));

  /** Takes the options of `startWorker`, and the `graceMs` with which SIGTERM closes it. */
  async function start(changes = {}) {
    const options = { lockMs: 1000, ...defaults, ...changes, folder, redisUrl, apiKey: 'any', baseUrl: claude.url };
    const child = spawn(process.execPath, [inject('programs').worker, JSON.stringify(options)], {
      env: { STEPHERD_LOG_LEVEL: 'silent' },
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit').then(([code, signal]) => code ?? signal);
    const signal = (name) => child.kill(name);
    const worker = {
      pid: child.pid,
      exited,
      signal,
      kill: () => Promise.resolve(signal('SIGKILL')).then(() => exited),
    };
    workers.push(worker);
    await Promise.race([once(child.stdout, 'data'), exited]);
    return worker;
  }

  /** Waits for a call to start, and gives the worker that it started on. */
  async function inCall(wanted = {}) {
    const { pid } = await until(() => ledger({ event: 'start', ...wanted })[0]);
    return workers.findLast((worker) => worker.pid === pid);
  }

  return { start, ledger, inCall, release: () => writeFileSync(join(folder, 'released'), '') };
}

/** A Redis that keeps its data and its address from `stop` to `start`. */
export async function restartableRedis(args = []) {
  let server;
  const folder = scratchFolder(() => server?.close());
  const program = await findRedisProgram({});
  const start = async () => {
    server = await startServer(program, { folder, args: ['--appendonly', 'yes', ...args], temporary: false });
  };
  await start();
  return { url: server.url, start, stop: () => server.close() };
}

/** Gives the first truthy value of `read`. */
export function until(read) {
  return vi.waitUntil(read, { timeout: 45_000, interval: 20 });
}

function scratchFolder(stopUsers) {
  const folder = mkdtempSync(join(tmpdir(), 'fleet-'));
  onTestFinished(async () => {
    await stopUsers();
    rmSync(folder, { recursive: true, force: true });
  });
  return folder;
}
