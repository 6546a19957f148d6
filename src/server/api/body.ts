import type { Request } from 'express';
import { type Release, SMALL_BYTES } from '../../base/byte-budget.ts';
import { StepherdError } from '../../base/errors.ts';
import { number } from '../../base/figures.ts';
import { parseJson } from '../../base/json.ts';
import { countValues } from '../../base/json-text.ts';
import { formatBytes, MOST_GOAL_JSON_BYTES, MOST_PARSED_VALUES } from '../../base/limits.ts';
import { cutIfSlow, type Memory } from './memory.ts';
import type { Route } from './route.ts';

const USUAL_BODY_BYTES = 2 ** 20;
/** Parsed, a small value takes as much memory as this much text does. */
const BYTES_A_VALUE = 24;

const utf8 = new TextDecoder('utf-8', { fatal: true });

export interface Body {
  value: unknown;
  /** To be called once the request has been handled. */
  release: Release;
}

/** Express's own parser takes in the whole of a body before it refuses it, and turns bad UTF-8 into U+FFFD. */
export async function readJsonBody(request: Request, route: Route, memory: Memory): Promise<Body> {
  if ((request.get('Content-Encoding') ?? 'identity') !== 'identity') {
    throw new StepherdError('invalid', 'The body is compressed: send it with no Content-Encoding.');
  }
  const { bytes, release: releaseBytes } = await readBytes(request, mostBodyBytes(route), memory);
  try {
    const release = await memory.parsed.take(weigh(bytes));
    try {
      return { value: parse(bytes), release };
    } catch (error) {
      release();
      throw error;
    }
  } finally {
    releaseBytes();
  }
}

export function mostBodyBytes({ bodyLarge }: Route): number {
  return bodyLarge ? MOST_GOAL_JSON_BYTES : USUAL_BODY_BYTES;
}

function weigh(bytes: Buffer): number {
  if (bytes.length <= SMALL_BYTES) return bytes.length;
  // JSON's punctuation is ASCII, so values can be counted in Latin-1, which is cheaper to decode than UTF-8.
  const values = countValues(bytes.toString('latin1'));
  if (values <= MOST_PARSED_VALUES) return bytes.length + values * BYTES_A_VALUE;
  const fault = `has ${number(values)} values, over the limit of ${number(MOST_PARSED_VALUES)}`;
  throw new StepherdError('too_large', `The body ${fault}: send less at a time.`);
}

function parse(bytes: Buffer): unknown {
  if (bytes.length === 0) return {};
  try {
    return parseJson(utf8.decode(bytes));
  } catch (error) {
    const fault = error instanceof SyntaxError ? `is not JSON (${error.message})` : 'is not valid UTF-8';
    throw new StepherdError('invalid', `The body ${fault}: send one JSON value, in UTF-8.`);
  }
}

/** Past its first few kilobytes, a body is left unread in its socket until there is room for all of it. */
async function readBytes(
  request: Request,
  mostBytes: number,
  memory: Memory,
): Promise<{ bytes: Buffer; release: Release }> {
  const tooLarge = (): StepherdError =>
    new StepherdError('too_large', `The body is over the limit of ${formatBytes(mostBytes)}: send less.`);
  const expected = Number(request.get('Content-Length') ?? mostBytes);
  if (expected > mostBytes) throw tooLarge();

  const chunks: Buffer[] = [];
  let size = 0;
  let release: Release | undefined;
  let stopWatching: (() => void) | undefined;
  const cut = (): void => void request.destroy();
  try {
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > mostBytes) throw tooLarge();
      chunks.push(chunk);
      if (size <= SMALL_BYTES) continue;
      release ??= await memory.arriving.take(expected);
      stopWatching ??= cutIfSlow(memory.arriving, () => size, cut);
    }
    return { bytes: Buffer.concat(chunks), release: release ?? (() => {}) };
  } catch (error) {
    release?.();
    throw error instanceof StepherdError ? error : new StepherdError('invalid', 'The body was cut short.');
  } finally {
    stopWatching?.();
  }
}
