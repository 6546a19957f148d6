/**
 * Lua takes several milliseconds a megabyte each time that it touches a text, and Redis serves nobody meanwhile. So a
 * large text travels in pieces, and what scripts store and return in its place is a reference, `@<uuid>/<bytes>`.
 */
import { StepherdError } from '../../base/errors.ts';
import type { Key } from '../keys.ts';
import { bareScript, type Declaration, type Declared, type Runner, type Script, type Traits } from '../lua/call.ts';
import { SHARED_LIMITS } from '../lua/link.ts';
import type { Store } from '../store.ts';
import { LostOnTheWay } from './faults.ts';
import { readInPages } from './read-in-pages.ts';

type Text = string | Buffer;

export const PIECE_BYTES = SHARED_LIMITS.pieceBytes;
const UNKEPT_MS = 600_000;
const MOST_UPLOADS = 3;

/** Sends references in place of the `large` arguments, where together they would be more than a piece. */
export function withLargeTexts<Args extends Declared, Reply>(
  call: Script<Args, Reply>,
  { args, access }: Declaration<Args, Reply>,
): Script<Args, Reply> {
  const large = Object.keys(args ?? {}).filter((arg) => args?.[arg] === 'large' || args?.[arg] === 'larges');
  if (large.length === 0) return call;
  const send = call as unknown as (runner: Runner, values: object) => Promise<Reply>;
  return async (runner, ...[given]) => {
    const values = given as Record<string, Text | Text[] | undefined>;
    const texts = ([] as Text[]).concat(...large.map((arg) => values[arg] ?? []));
    const mostEach = PIECE_BYTES / texts.length;
    if (texts.every((text) => goesWhole(text, mostEach))) return send(runner, values);

    // A fail-over or a long outage can take the pieces, and this process may hold the only record of a payment.
    for (let tries = 1; ; tries += 1) {
      const uploads = new Uploads(runner, access, UNKEPT_MS);
      try {
        const sent = { ...values };
        for (const arg of large) {
          const stored = await uploads.put([values[arg] ?? []].flat(), mostEach);
          sent[arg] = Array.isArray(values[arg]) ? stored : stored[0];
        }
        return await send(runner, sent);
      } catch (error) {
        if (tries === MOST_UPLOADS || !(error instanceof LostOnTheWay)) throw error;
      } finally {
        await uploads.discard();
      }
    }
  };
}

// Text that only looks like a reference must never be read as one.
function goesWhole(text: Text, most: number): boolean {
  return text.length <= most && !isReference(text);
}

export function isReference(text: Text): boolean {
  return text.length <= SHARED_LIMITS.referenceChars && /^@[\da-f-]+\/\d+$/i.test(text.toString());
}

const PIECE = { reference: 'text', index: 'number', piece: 'bytes', lifeMs: 'number' } as const;
const addWithRoom = bareScript('texts/add-piece', { args: PIECE, access: 'write', scratch: true });
const addAlways = bareScript('texts/add-piece', { args: PIECE, scratch: true });
const discard = bareScript('texts/discard', { args: { reference: 'text' }, scratch: true });

/** Texts on their way to a script. A full Redis takes them only if it would run that script. */
export class Uploads {
  readonly #runner: Runner;
  readonly #add: typeof addAlways;
  readonly #lifeMs: number;
  readonly #references: string[] = [];

  constructor(runner: Runner, access: Traits['access'], lifeMs: number) {
    this.#runner = runner;
    this.#add = access === 'write' ? addWithRoom : addAlways;
    this.#lifeMs = lifeMs;
  }

  async put(texts: Text[], mostEach = PIECE_BYTES): Promise<Text[]> {
    const stored: Text[] = [];
    for (const text of texts) stored.push(goesWhole(text, mostEach) ? text : await this.#upload(Buffer.from(text)));
    return stored;
  }

  /** Deletes those that no script has kept. */
  async discard(): Promise<void> {
    await Promise.allSettled(this.#references.map((reference) => discard(this.#runner, { reference })));
  }

  async #upload(bytes: Buffer): Promise<string> {
    const reference = `@${crypto.randomUUID()}/${bytes.length}`;
    this.#references.push(reference);
    for (let index = 0; index * PIECE_BYTES < bytes.length; index += 1) {
      const piece = bytes.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
      await this.#add(this.#runner, { reference, index, piece, lifeMs: this.#lifeMs });
    }
    return reference;
  }
}

/** The text that a stored value is, or refers to. */
export async function readText(store: Store, stored: string): Promise<string> {
  return isReference(stored) ? (await readPieces(store, stored)).toString() : stored;
}

export async function readJson<Value>(store: Store, stored: string): Promise<Value> {
  return JSON.parse(await readText(store, stored));
}

/** Fields of a hash, each of which may be large or a reference. */
export async function readFields(store: Store, hash: Key, fields: string[]): Promise<(Buffer | null)[]> {
  const read = (start: number, end: number): Promise<(Buffer | null)[]> =>
    store.send((redis) => redis.hmgetBuffer(store.key(hash), ...fields.slice(start, end)));
  return resolveEach(store, await readInPages(0, fields.length, read, (bytes) => bytes?.length));
}

/** Replaces each reference with its text, in place. */
export async function resolveEach<Stored extends Text | null>(store: Store, values: Stored[]): Promise<Stored[]> {
  for (const [index, value] of values.entries()) {
    if (!value || !isReference(value)) continue;
    const bytes = await readPieces(store, value.toString());
    values[index] = (typeof value === 'string' ? bytes.toString() : bytes) as Stored;
  }
  return values;
}

async function readPieces(store: Store, reference: string): Promise<Buffer> {
  const pieces: Buffer[] = [];
  while (pieces.length * PIECE_BYTES < Number(reference.split('/')[1])) {
    const piece = await store.send((redis) => redis.lindexBuffer(store.key(`text:${reference}`), pieces.length));
    if (!piece) throw new TextDeleted('not_found', 'The record was deleted while it was being read.');
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

class TextDeleted extends StepherdError {}

/** For a `catch`: a text's owner can be deleted between the reading of its reference and of its pieces. */
export function unlessDeleted(error: unknown): undefined {
  if (error instanceof TextDeleted) return undefined;
  throw error;
}
