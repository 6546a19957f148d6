import type { Request } from 'express';
import { StepherdError } from '../../run/errors.ts';
import { formatBytes, MOST_GOAL_JSON_BYTES } from '../../run/limits.ts';
import type { Route } from './route.ts';

const SMALL_BYTES = 2 ** 20;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Express's own parser takes in the whole of a body before it refuses it, and turns bad UTF-8 into U+FFFD. */
export async function readJsonBody(request: Request, route: Route): Promise<unknown> {
  if ((request.get('Content-Encoding') ?? 'identity') !== 'identity') {
    throw new StepherdError('invalid', 'The body is compressed: send it with no Content-Encoding.');
  }
  const bytes = await readBytes(request, mostBodyBytes(route));
  if (bytes.length === 0) return {};
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch (error) {
    const fault = error instanceof SyntaxError ? `is not JSON (${error.message})` : 'is not valid UTF-8';
    throw new StepherdError('invalid', `The body ${fault}: send one JSON value, in UTF-8.`);
  }
}

export function mostBodyBytes({ bodyLarge }: Route): number {
  return bodyLarge ? MOST_GOAL_JSON_BYTES : SMALL_BYTES;
}

function readBytes(request: Request, mostBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const refuse = (): void => {
      request.off('data', keep);
      chunks.length = 0;
      reject(new StepherdError('too_large', `The body is over the limit of ${formatBytes(mostBytes)}: send less.`));
    };
    const keep = (chunk: Buffer): void => {
      size += chunk.length;
      if (size > mostBytes) refuse();
      else chunks.push(chunk);
    };
    if (Number(request.get('Content-Length')) > mostBytes) return refuse();
    request
      .on('data', keep)
      .on('end', () => resolve(Buffer.concat(chunks)))
      .on('error', () => reject(new StepherdError('invalid', 'The body was cut short.')));
  });
}
