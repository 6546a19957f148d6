/**
 * Lua takes several milliseconds a megabyte each time that it touches a text, and Redis serves nobody meanwhile. So a
 * large text travels in pieces, and what scripts store and return in its place is a reference, `@<uuid>/<bytes>`.
 *
 *   text:<reference>  list  the pieces; it expires unless a script keeps it
 *   texts:<owner>     set   the references that go when their owner does: `run:`, `step:`, `letter:` or `request:<id>`
 */
import { StepherdError } from '../../base/errors.ts';
import { type Argument, type Script, script } from '../lua/script.ts';
import { LONGEST_REFERENCE, PIECE_BYTES, TEXT_LOST } from '../machine/texts.ts';
import type { Store } from '../store.ts';
import { readInPages } from './read-in-pages.ts';

type Text = string | Buffer;

/** A script's argument. One that is given as `{ text }` may reach the script as a reference. */
export type Given = Argument | { text: Text };

const UNKEPT_MS = 600_000;
const MOST_UPLOADS = 3;

/** Runs a script, with references in place of its texts where together they would be more than a piece. */
export function runWithTexts<Result>(store: Store, lua: Script, ...given: Given[]): Promise<Result> {
  const texts = given.filter(isText);
  const mostEach = PIECE_BYTES / texts.length;
  if (texts.every(({ text }) => goesWhole(text, mostEach))) return store.run(lua, ...given.map(asItIs));
  return uploadAndRun(store, lua, given, mostEach);
}

function isText(given: Given): given is { text: Text } {
  return typeof given === 'object' && 'text' in given;
}

function asItIs(given: Given): Argument {
  return isText(given) ? given.text : given;
}

/** A fail-over or a long outage can take the pieces, and this process may hold the only record of a payment. */
async function uploadAndRun<Result>(store: Store, lua: Script, given: Given[], mostEach: number): Promise<Result> {
  for (let tries = 1; ; tries += 1) {
    const uploads = new Uploads(store, lua, UNKEPT_MS);
    try {
      return await store.run<Result>(lua, ...(await uploads.put(given, mostEach)));
    } catch (error) {
      if (tries === MOST_UPLOADS || !(error as Error).message.includes(TEXT_LOST)) throw error;
    } finally {
      await uploads.discard();
    }
  }
}

// Text that only looks like a reference must never be read as one.
function goesWhole(text: Text, most: number): boolean {
  return text.length <= most && !isReference(text);
}

export function isReference(text: Text): boolean {
  return text.length <= LONGEST_REFERENCE && /^@[\da-f-]+\/\d+$/i.test(text.toString());
}

const ADD_PIECE = /* lua */ `
  local text = P .. 'text:' .. ARGV[1]
  if redis.call('LLEN', text) == tonumber(ARGV[2]) then redis.call('RPUSH', text, ARGV[3]) end
  if ARGV[2] == '0' then redis.call('PEXPIRE', text, ARGV[4]) end`;
const ADD_WITH_ROOM = script('write', ADD_PIECE, { scratch: true });
const ADD_ALWAYS = script('always', ADD_PIECE, { scratch: true });

const DISCARD = script(
  'always',
  /* lua */ `
  local text = P .. 'text:' .. ARGV[1]
  if redis.call('PTTL', text) >= 0 then redis.call('UNLINK', text) end`,
  { scratch: true },
);

/** Texts on their way to a script. A full Redis takes them only if it would run that script. */
export class Uploads {
  readonly #store: Store;
  readonly #add: Script;
  readonly #lifeMs: number;
  readonly #references: string[] = [];

  constructor(store: Store, { access }: Script, lifeMs: number) {
    this.#lifeMs = lifeMs;
    this.#store = store;
    this.#add = access === 'always' ? ADD_ALWAYS : ADD_WITH_ROOM;
  }

  async put(given: Given[], mostEach = PIECE_BYTES): Promise<Argument[]> {
    const args: Argument[] = [];
    for (const one of given) {
      args.push(
        isText(one) && !goesWhole(one.text, mostEach) ? await this.#upload(Buffer.from(one.text)) : asItIs(one),
      );
    }
    return args;
  }

  /** Deletes those that no script has kept. */
  async discard(): Promise<void> {
    await Promise.allSettled(this.#references.map((reference) => this.#store.run(DISCARD, reference)));
  }

  async #upload(bytes: Buffer): Promise<string> {
    const reference = `@${crypto.randomUUID()}/${bytes.length}`;
    this.#references.push(reference);
    for (let piece = 0; piece * PIECE_BYTES < bytes.length; piece += 1) {
      const part = bytes.subarray(piece * PIECE_BYTES, (piece + 1) * PIECE_BYTES);
      await this.#store.run(this.#add, reference, piece, part, this.#lifeMs);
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
export async function readTexts(store: Store, hash: string, fields: string[]): Promise<(string | null)[]> {
  const read = (start: number, end: number): Promise<(string | null)[]> =>
    store.send((redis) => redis.hmget(store.key(hash), ...fields.slice(start, end)));
  return resolveEach(store, await readInPages(0, fields.length, read, (text) => text?.length));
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
