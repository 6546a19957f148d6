import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Agent, Prompt } from '../../agent/agent.ts';
import type { Binding } from '../../loop/model.ts';
import { Transcript } from '../../loop/transcript/transcript.ts';
import { readPrompt } from '../../store/fleet/workers.ts';
import { type ReplySize, readReplySize } from '../../store/limits/reply-sizes.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import { readJournal } from '../../store/runs/reading.ts';
import type { Store } from '../../store/store.ts';

const MOST_BYTES = 256 * 1024 * 1024;
// A step holds its whole transcript anyway. Forgetting a huge one would save nothing, as the next step would read it again.
const MOST_COUNTED_BYTES = MOST_BYTES / 8;
const RESTORED_WITHIN_MS = 2000;
const KEPT_MS = 10 * 60_000;

interface Kept {
  transcript: Transcript;
  /** What this worker then committed. It joins the transcript once it is known to be all that the journal has gained. */
  committed: Buffer[];
  lastWriter: string;
}

/** What a worker remembers between steps, so as not to read it again. Forgetting any of it changes only speed. */
export class Memory {
  readonly #store: Store;
  readonly #prompts = new LRUCache<string, Prompt>({ max: 1000 });
  // A run that ends on another worker is never asked for again, so entries also age out.
  readonly #transcripts = new LRUCache<string, Kept>({
    maxSize: MOST_BYTES,
    sizeCalculation: ({ transcript, committed }) =>
      Math.min(
        committed.reduce((bytes, { length }) => bytes + length, transcript.bytes + 1000),
        MOST_COUNTED_BYTES,
      ),
    ttl: KEPT_MS,
  });

  // The usual size changes slowly once it is known, so remembering it for a moment saves most capped calls a trip.
  readonly #replySizes = new LRUCache<string, ReplySize>({
    max: 1000,
    ttl: 100,
    fetchMethod: (group) => readReplySize(this.#store, group),
  });

  constructor(store: Store) {
    this.#store = store;
  }

  /** The run's transcript, which is this step's alone until `keep` gives it back. */
  async take({ claim, journal }: Claimed): Promise<Transcript> {
    const { transcript = new Transcript(), committed = [], lastWriter } = this.#transcripts.get(claim.uid) ?? {};
    this.#transcripts.delete(claim.uid);
    const known = transcript.entries.length;
    // The length alone proves nothing: after a fail-over, a journal can have grown back with other entries.
    if (lastWriter === journal.lastWriter && known + committed.length === journal.length)
      return extend(transcript, committed);

    const read = (from: number): Promise<Buffer[]> => readJournal(this.#store, claim.runId, from, journal.length);
    const last = transcript.entries.at(-1);
    const [overlap, ...newer] = last ? await read(known - 1) : [];
    return last && overlap?.equals(last) ? extend(transcript, newer) : extend(new Transcript(), await read(0));
  }

  keep({ claim, journal }: Claimed, transcript: Transcript, committed: Buffer[]): void {
    this.#transcripts.set(claim.uid, {
      transcript,
      committed,
      lastWriter: committed.length > 0 ? claim.id : journal.lastWriter,
    });
  }

  replySize(group: string): Promise<ReplySize | undefined> {
    return this.#replySizes.fetch(group);
  }

  /** Lets go of what has aged out, which the cache would otherwise do only when it needed the room. */
  tidy(): void {
    this.#transcripts.purgeStale();
  }

  async binding({ frozen }: Claimed, agent: Agent): Promise<Binding> {
    const { model, effort } = frozen ?? agent;
    if (!frozen || frozen.version === agent.prompt.version) return { prompt: agent.prompt, model, effort };
    const read = (): Promise<Prompt | undefined> => readPrompt(this.#store, frozen.version);
    // A fail-over can lose a new worker's prompt, which that worker stores again as soon as it has reconnected.
    const prompt = this.#prompts.get(frozen.version) ?? (await read()) ?? (await sleep(RESTORED_WITHIN_MS).then(read));
    if (!prompt) throw new Error(`The prompt that this run began with (${frozen.version}) is missing from Redis.`);
    this.#prompts.set(frozen.version, prompt);
    return { prompt, model, effort };
  }
}

function extend(transcript: Transcript, entries: Buffer[]): Transcript {
  for (const entry of entries) transcript.append(entry);
  return transcript;
}
