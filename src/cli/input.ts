import { buffer } from 'node:stream/consumers';
import { StepherdError } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import { decodeText } from '../rows/decode.ts';
import { oneLine, shellWord } from './print/text.ts';

/** The argument that follows `command`, or standard input if that is `-` or missing. */
export async function readText(noun: string, command: string[], given: string | undefined): Promise<string> {
  const piped = given === '-' || (given === undefined && !process.stdin.isTTY);
  const text = piped ? decodeText(await buffer(process.stdin)).trimEnd() : given;
  if (text?.trim()) return text;
  const example = typed([...command, `the ${noun}`]);
  throw new StepherdError('invalid', `There is no ${noun}: write ${example}, or pipe one in.`);
}

export function refuseSurplus(noun: string, command: string[], given: string | undefined, surplus: string[]): void {
  if (surplus.length === 0) return;
  const example = typed([...command, oneLine([given, ...surplus].join(' '), 200)]);
  throw new StepherdError('invalid', `Put the ${noun} in quotes, so that it is one argument: ${example}`);
}

export function readJson(json: string | undefined, subject: string, example: string): unknown {
  try {
    return json === undefined ? undefined : parseJson(json);
  } catch {
    throw new StepherdError('invalid', `${subject} is not JSON: write it like ${example}.`);
  }
}

function typed(words: string[]): string {
  return `stepherd ${words.map(shellWord).join(' ')}`;
}
