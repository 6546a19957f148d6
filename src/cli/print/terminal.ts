import { stripVTControlCharacters, styleText } from 'node:util';
import { clean, exactJson } from './text.ts';

export type Colour = 'reset' | 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** What was asked for goes to standard output. Users' and models' text must have been cleaned. */
export function print(...lines: string[]): void {
  write(process.stdout, lines);
}

/** Progress and remarks go to standard error, which keeps them out of a pipe. */
export function tell(...lines: string[]): void {
  write(process.stderr, lines);
}

export function note(text: string): void {
  tell(paint('dim', clean(text)));
}

export function warn(text: string): void {
  tell(paint('yellow', clean(text)));
}

export function printJson(value: unknown): void {
  print(exactJson(value));
}

/** The colour is taken off again when the text goes to a stream that shows none. */
export function paint(colour: Colour, text: string): string {
  return styleText(colour, text, { validateStream: false });
}

function write(stream: NodeJS.WriteStream, lines: string[]): void {
  const text = lines.map((line) => `${line}\n`).join('');
  stream.write(stream.isTTY && stream.hasColors() ? text : stripVTControlCharacters(text));
}
