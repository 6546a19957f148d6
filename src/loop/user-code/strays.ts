/**
 * A stray is a fault that a tool or hook leaves behind: a promise that nobody awaits is rejected, or a timer or a
 * listener throws. Node would end the process, and with it the calls of every other run.
 */
import { type Logger, redact } from '../../base/log.ts';
import { detailOf } from '../calls/call-errors.ts';
import { origins } from './attempt.ts';

const STRAYS: Record<string | symbol, string | undefined> = {
  unhandledRejection: 'a promise that was rejected',
  uncaughtException: 'a callback that threw',
};

/** By namespace. They belong to the process, as its events do. */
const loggers = new Map<string, Logger>();

/** From now on, logs the strays of a namespace's runs. It is never undone: a stray may come after its worker has closed. */
export function catchStrays(namespace: string, logger: Logger): void {
  if (loggers.size === 0) interceptStrays();
  loggers.set(namespace, logger);
}

// A listener would not do: while there is one, Node takes every fault as handled, including the program's own.
function interceptStrays(): void {
  const emit = process.emit as (event: string | symbol, ...args: unknown[]) => boolean;
  process.emit = function (this: NodeJS.Process, event: string | symbol, ...args: unknown[]): boolean {
    const stray = Object.hasOwn(STRAYS, event) ? STRAYS[event] : undefined;
    const origin = stray && origins.getStore();
    if (!origin) return emit.call(this, event, ...args);

    const { namespace, ...fields } = origin;
    const message = `A ${origin.tool ? 'tool' : 'hook'} left behind ${stray}`;
    // Outside the origin, or a logger that fails later would be taken for another stray, without end.
    origins.run(undefined, () => loggers.get(namespace)?.error({ ...fields, detail: describeStray(args[0]) }, message));
    return true;
  } as typeof process.emit;
}

/** For a log line. Anything can be thrown, even a value that throws when it is looked at. */
export function describeStray(thrown: unknown): unknown {
  try {
    return redact(detailOf(thrown));
  } catch {
    return undefined;
  }
}
