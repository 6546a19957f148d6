import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { basename, dirname, resolve, sep } from 'node:path';
import { type FSWatcher, watch } from 'chokidar';
import { programPath } from '../../base/package.ts';
import { note, warn } from '../print/terminal.ts';

const SETTLE_MS = 100;
/** Editors' swap files and backups, and installed packages. */
const NOISE = /^\.|~$|^node_modules$/;

/**
 * Keeps one `stepherd worker` running on today's files. Each is a process of its own, as only that unloads the old
 * code with its pools and timers. The old one goes once the new one works, and a worker prints its own errors.
 */
export class Reloader {
  readonly #paths: string[];
  readonly #stop: AbortSignal;
  readonly #env: NodeJS.ProcessEnv;
  readonly #alive = new Set<ChildProcess>();
  #current?: ChildProcess;
  #watcher?: FSWatcher;
  #settling?: NodeJS.Timeout;
  /** One start at a time, in the order of the changes. */
  #turn: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(paths: string[], stop: AbortSignal, env: NodeJS.ProcessEnv) {
    this.#paths = paths.map((path) => resolve(path));
    this.#stop = stop;
    this.#env = env;
  }

  /** Whether the first worker started. */
  async start(): Promise<boolean> {
    // The folders above are watched, so that a path which does not exist yet is seen when it is made.
    const parents = [...new Set(this.#paths.map(dirname))];
    const ignored = (path: string): boolean => !parents.includes(resolve(path)) && !this.#matters(resolve(path));
    this.#watcher = watch(parents, { ignoreInitial: true, ignored });
    this.#watcher.on('error', (error) => warn(`Changes may be missed: ${(error as Error).message}`));
    await once(this.#watcher, 'ready');
    this.#watcher.on('all', () => {
      clearTimeout(this.#settling);
      this.#settling = setTimeout(() => (this.#turn = this.#turn.then(() => this.#reload())), SETTLE_MS);
    });
    const started = this.#replace();
    this.#turn = started;
    return started;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#settling);
    await Promise.all([this.#watcher?.close(), ...[...this.#alive].map((worker) => once(dismiss(worker), 'exit'))]);
  }

  #matters(path: string): boolean {
    const isInside = this.#paths.some((watched) => path.startsWith(watched + sep));
    return this.#paths.includes(path) || (isInside && !NOISE.test(basename(path)));
  }

  async #reload(): Promise<void> {
    if (this.#isEnding) return;
    if (await this.#replace()) note('Reloaded.');
    else if (!this.#isEnding)
      warn(`Not reloaded: ${this.#current ? 'the worker from before goes on' : 'no worker is running'}.`);
  }

  async #replace(): Promise<boolean> {
    const worker = fork(programPath('cli/main'), ['worker', '--no-port'], {
      env: this.#env,
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    this.#alive.add(worker);
    const started = await new Promise<boolean>((settle) => {
      worker.on('message', (message) => message === 'ready' && settle(true));
      worker.on('exit', () => {
        this.#forget(worker);
        settle(false);
      });
    });
    if (!started) return false;
    if (this.#current) dismiss(this.#current);
    this.#current = worker;
    return true;
  }

  #forget(worker: ChildProcess): void {
    this.#alive.delete(worker);
    if (worker !== this.#current) return;
    this.#current = undefined;
    if (!this.#isEnding) warn('The worker has stopped: save a file to start another.');
  }

  get #isEnding(): boolean {
    return this.#closed || this.#stop.aborted;
  }
}

/** Stops a worker, which finishes or hands back its steps, as it would if this process died. */
function dismiss(worker: ChildProcess): ChildProcess {
  if (worker.connected) worker.disconnect();
  return worker;
}
