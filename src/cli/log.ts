import { loadPino, loadPinoPretty } from '../base/libraries.cjs';
import type { Logger } from '../base/log.ts';
import { type Colour, paint, tell } from './print/terminal.ts';
import { oneLine } from './print/text.ts';

/** Logs to standard error: lines for a person on a terminal, and otherwise JSON. */
export function makeLogger(level = 'info', pretty: boolean = process.stderr.isTTY): Logger {
  const { pino } = loadPino();
  return pino({ name: 'stepherd', level }, pretty ? { write: prettyWriter() } : process.stderr);
}

const COLOURS: Record<number, Colour> = { 40: 'yellow', 50: 'red', 60: 'red' };

function prettyWriter(): (json: string) => void {
  // The line is cleaned of escape codes first and coloured afterwards, so that only our own codes reach the terminal.
  const format = loadPinoPretty().prettyFactory({
    colorize: false,
    singleLine: true,
    ignore: 'pid,hostname,name',
    translateTime: 'SYS:HH:MM:ss',
  });
  return (json) => {
    const entry = JSON.parse(json);
    tell(paint(COLOURS[entry.level] ?? 'reset', oneLine(format(entry), Number.POSITIVE_INFINITY)));
  };
}
