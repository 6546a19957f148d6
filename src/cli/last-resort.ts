import type { Logger } from '../base/log.ts';
import { describeStray } from '../loop/user-code/strays.ts';
import { EXIT } from './exit.ts';

/**
 * For a process that is ours and runs users' code. The worker logs the faults that it can trace to a tool or hook.
 * These are the rest, such as those of a pool that a job file opened as it loaded.
 */
export function catchUntracedFaults(logger: Logger): void {
  process.on('unhandledRejection', (reason) => {
    logger.error({ detail: describeStray(reason) }, 'A promise that nothing awaits was rejected');
  });
  // An uncaught error may have left any state half changed, so the process shuts down, as gracefully as on SIGTERM.
  process.on('uncaughtException', (thrown) => {
    logger.error({ detail: describeStray(thrown) }, 'An exception was not caught: stopping once the writes have ended');
    process.emit('SIGTERM', 'SIGTERM');
  });
  process.once('uncaughtException', () => process.once('exit', () => (process.exitCode = EXIT.error)));
}
