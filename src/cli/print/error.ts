import { inspect } from 'node:util';
import { note, paint, tell } from './terminal.ts';
import { oneLine } from './text.ts';

/** One line. The stack is shown only to someone who has asked for debugging output. */
export function printError(error: unknown): void {
  tell(`${paint('red', 'error:')} ${oneLine(error instanceof Error ? error.message : String(error), 2000)}`);
  if (process.env.STEPHERD_LOG_LEVEL === 'debug') note(inspect(error));
}
