import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Agent, Prompt } from '../../agent/agent.ts';
import type { Binding } from '../../loop/model.ts';
import { History } from '../../loop/transcript/history.ts';
import { readPrompt } from '../../store/fleet/workers.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import { readJournal } from '../../store/runs/reading.ts';
import type { Store } from '../../store/store.ts';

const MOST_BYTES = 256 * 1024 * 1024;
// A step holds its whole history anyway. Forgetting a huge one would save nothing, as the next step would read it again.
const MOST_COUNTED_BYTES = MOST_BYTES / 8;
const RESTORED_WITHIN_MS = 2000;
const KEPT_MS = 10 * 60_000;

interface Kept {
  history: History;
  /** What this worker then committed. It joins the history once it is known to be all that the journal has gained. */
  committed: Buffer[];
  lastWriter: string;
}

/** What a worker remembers between steps, so as not to read it again. Forgetting any of it changes only speed. */
export class Memory {
  readonly #store: Store;
  readonly #prompts = new LRUCache<string, Prompt>({ max: 1000 });
  // A run that ends on another worker is never asked for again, so entries also age out.
  readonly #histories = new LRUCache<string, Kept>({
    maxSize: MOST_BYTES,
    sizeCalculation: ({ history, committed }) =>
      Math.min(
        committed.reduce((bytes, { length }) => bytes + length, history.bytes + 1000),
        MOST_COUNTED_BYTES,
      ),
    ttl: KEPT_MS,
  });

  constructor(store: Store) {
    this.#store = store;
  }

  /** The run's history, which is this step's alone until `keep` gives it back. */
  async take({ claim, journal }: Claimed): Promise<History> {
    const { history = new History(), committed = [], lastWriter } = this.#histories.get(claim.uid) ?? {};
    this.#histories.delete(claim.uid);
    const known = history.entries.length;
    // Never by length alone: after a fail-over, a journal can have grown back differently.
    if (lastWriter === journal.lastWriter && known + committed.length === journal.length)
      return extend(history, committed);

    const read = (from: number): Promise<Buffer[]> => readJournal(this.#store, claim.runId, from, journal.length);
    const last = history.entries.at(-1);
    const [overlap, ...newer] = last ? await read(known - 1) : [];
    return last && overlap?.equals(last) ? extend(history, newer) : extend(new History(), await read(0));
  }

  keep({ claim, journal }: Claimed, history: History, committed: Buffer[]): void {
    this.#histories.set(claim.uid, {
      history,
      committed,
      lastWriter: committed.length > 0 ? claim.id : journal.lastWriter,
    });
  }

  /** Lets go of what has aged out, which the cache would otherwise do only when it needed the room. */
  tidy(): void {
    this.#histories.purgeStale();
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

function extend(history: History, entries: Buffer[]): History {
  for (const entry of entries) history.append(entry);
  return history;
}
