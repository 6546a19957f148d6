import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const PROGRAM = fileURLToPath(new URL('../worker/main.mjs', import.meta.url));
const [AT_WORK, SPARES] = [3, 2];
// A worker lives for seconds, in which optimising its code costs more than it saves.
const SHORT_LIVED = ['--no-opt', '--no-wasm-tier-up', '--no-wasm-dynamic-tiering', '--min-semi-space-size=16'];

const programIn = (folder) => join(folder, 'worker.mjs');

/** A campaign starts hundreds of workers, and one file loads in a third of the time that its modules do. */
export function bundleWorker(folder) {
  const output = { file: programIn(folder), codeSplitting: false, keepNames: true };
  return build({ input: PROGRAM, platform: 'node', tsconfig: false, logLevel: 'silent', output });
}

/** Keeps three worker processes at work. Spares have loaded their code, so that one takes over at once. */
export class Workers {
  /** Of the agents that the next worker will serve. */
  version = 0;
  /** Every process so far. */
  all = [];
  #settings;
  #spares = [];
  #atWork = new Set();
  #closed = false;

  constructor(settings) {
    this.#settings = settings;
    this.#fill();
    process.on('exit', () => this.close());
  }

  get atWork() {
    return [...this.#atWork];
  }

  areAllUp() {
    return this.atWork.every(({ isUp }) => isUp);
  }

  /** Ends a worker on purpose, and resolves when it has gone. */
  end(worker, signal) {
    worker.endedBy = signal;
    worker.signal(signal);
    this.#replace(worker);
    return worker.exited;
  }

  /** Resolves when no process is inside a step of this run, frozen ones included. */
  async leave(run) {
    const living = this.all.filter((worker) => worker.isUp && !worker.exit);
    await Promise.all(living.map((worker) => worker.ask({ leave: run })));
  }

  close() {
    this.#closed = true;
    return Promise.all(this.all.map((worker) => this.end(worker, 'SIGKILL')));
  }

  #replace(worker) {
    this.#atWork.delete(worker);
    this.#spares = this.#spares.filter((spare) => spare !== worker);
    if (!this.#closed) this.#fill();
  }

  #fill() {
    while (this.#atWork.size + this.#spares.length < AT_WORK + SPARES) {
      const worker = new WorkerProcess(this.#settings);
      worker.exited.then(() => this.#replace(worker));
      this.all.push(worker);
      this.#spares.push(worker);
    }
    while (this.#atWork.size < AT_WORK) this.#atWork.add(this.#spares.shift().start(this.version));
  }
}

class WorkerProcess {
  isUp = false;
  stderr = '';
  #child;
  #loaded;
  #asked = 0;
  #answers = new Map();

  constructor(settings) {
    this.#child = fork(programIn(settings.folder), [JSON.stringify(settings)], {
      env: { NODE_ENV: 'production', STEPHERD_LOG_LEVEL: 'silent' },
      execArgv: SHORT_LIVED,
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.pid = this.#child.pid;
    this.#child.stderr.on('data', (text) => (this.stderr = (this.stderr + text).slice(-1000)));
    this.#child.on('message', ({ id, answer }) => this.#answers.get(id)?.(answer));
    this.#loaded = once(this.#child, 'message');
    this.exited = once(this.#child, 'close').then(([code, signal]) => {
      this.exit = { code, signal };
      for (const answer of this.#answers.values()) answer();
    });
  }

  start(version) {
    this.version = version;
    this.#loaded.then(() => this.ask({ start: version })).then(() => (this.isUp = true));
    return this;
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** Gives nothing if the process ends first. */
  async ask(question) {
    if (this.exit) return undefined;
    const id = this.#asked++;
    this.#child.send({ id, ...question }, () => {});
    return new Promise((answer) => this.#answers.set(id, answer)).finally(() => this.#answers.delete(id));
  }
}
