import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { StepherdError } from '../../base/errors.ts';
import { PACKAGE_FOLDER, programPath } from '../../base/package.ts';

/** A real `stepherd worker`, serving the example agents. */
export class WorkerProcess {
  readonly name: string;
  /** The id that it signs its steps with, once it has announced itself. */
  id?: string;
  readonly #child: ChildProcess;
  readonly #ended: Promise<unknown>;

  constructor(name: string, env: NodeJS.ProcessEnv, onFailure: (error: Error) => void) {
    this.name = name;
    const args = ['worker', '--jobs', join(PACKAGE_FOLDER, 'jobs'), '--log-level', 'error'];
    this.#child = fork(programPath('cli/main'), args, {
      env,
      cwd: join(PACKAGE_FOLDER, 'dist'), // where there is no .env to read
      execArgv: ['--import', pathToFileURL(programPath('cli/demo/tether')).href],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      detached: true, // Ctrl-C is for the demo, which then ends its workers
    });
    const complaint = text(this.#child.stderr as NodeJS.ReadableStream);
    this.#ended = once(this.#child, 'exit').then(async ([status, signal]) => {
      const why = (await complaint).replace(/^error: /, '') || `It ended with ${signal ?? status}.`;
      if (!this.#child.killed) onFailure(new StepherdError('unavailable', `The demo's ${name} stopped. ${why}`));
    }, onFailure);
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Resolves when the process is gone. */
  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}
