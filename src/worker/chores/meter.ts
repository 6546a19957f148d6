import type { Model } from '../../loop/model.ts';
import { billedFor, chargedUsd, unseenUsd } from '../../loop/reply/spending.ts';
import type { CallNote, ReplyFacts } from '../../run/journal.ts';
import { allInputTokens } from '../../run/run.ts';
import {
  type ActivityCounts,
  addTally,
  type CounterName,
  type Tally,
  TOOL_BOUNDS_MS,
} from '../../store/fleet/meters.ts';
import type { Store } from '../../store/store.ts';

const FLUSH_AFTER_MS = 100;

/** Adds up what a worker does, and writes it soon after in one script, so that no step waits for that. */
export class Meter {
  readonly #store: Store;
  #tally?: Tally;
  #timer?: NodeJS.Timeout;
  #written: Promise<void> = Promise.resolve();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Counts every answer as it comes, since it is billed whatever becomes of its step. A cap counts the day's money itself. */
  watching(model: Model, agent: string, { isCapped }: { isCapped: boolean }): Model {
    return {
      ask: async (question, signal) => {
        const answer = await model.ask(question, signal);
        const spent = billedFor(answer);
        if (!isCapped) this.countUncapped(chargedUsd(spent), unseenUsd(answer));
        if (spent) this.#countSpending(agent, question.model, spent);
        if (answer.kind === 'rate_limited' && !answer.paced) this.#add(`rate_limits|${agent}|${question.model}`, 1);
        return answer;
      },
    };
  }

  countUncapped(spentUsd: number, lostUsd: number): void {
    if (spentUsd + lostUsd === 0) return;
    const { uncapped } = this.#open();
    uncapped.spentUsd += spentUsd;
    uncapped.lostUsd += lostUsd;
  }

  countStep(agent: string, model: string): void {
    this.#add(`steps|${agent}|${model}`, 1, 'steps');
  }

  /** `tools` has a name for each call, and none of the model's own making. */
  countCalls(agent: string, tools: string[], calls: CallNote[]): void {
    for (const [index, { error, ms, replayed }] of calls.entries()) {
      const labels = `${agent}|${tools[index]}`;
      this.#add(`tool_calls|${labels}`, 1);
      // Adding 0 starts the series, without which Prometheus would miss the first error.
      this.#add(`tool_errors|${labels}`, error ? 1 : 0);
      if (ms === undefined || replayed) continue;
      this.#add(`tool_ms|${labels}`, ms);
      this.#add(`tool_times|${labels}|${TOOL_BOUNDS_MS.find((bound) => ms <= bound)}`, 1);
    }
  }

  /** One write at a time: while Redis is away, the counts add up here. Never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#written = this.#written.then(() => this.#write());
    return this.#written;
  }

  async #write(): Promise<void> {
    const tally = this.#tally;
    this.#tally = undefined;
    if (!tally) return;
    await addTally(this.#store, tally).catch((error: Error) =>
      this.#store.logger.warn({ cause: error.message }, 'Could not add to the metrics'),
    );
  }

  #countSpending(agent: string, model: string, { usage, costUsd }: ReplyFacts): void {
    this.#add(`tokens|${agent}|input|${model}`, usage.input_tokens);
    this.#add(`tokens|${agent}|output|${model}`, usage.output_tokens);
    this.#add(`tokens|${agent}|cache_write|${model}`, usage.cache_creation_input_tokens);
    this.#add(`tokens|${agent}|cache_read|${model}`, usage.cache_read_input_tokens, 'cacheReadTokens');
    this.#add(`rate_limits|${agent}|${model}`, 0);
    this.#addActivity('inputTokens', allInputTokens(usage));
    if (costUsd !== null) this.#add(`usd|${agent}|${model}`, costUsd, 'costUsd');
  }

  #add(series: `${CounterName}|${string}`, amount: number, activity?: keyof ActivityCounts): void {
    const { counters } = this.#open();
    counters[series] = (counters[series] ?? 0) + amount;
    if (activity) this.#addActivity(activity, amount);
  }

  #addActivity(field: keyof ActivityCounts, amount: number): void {
    const { activity } = this.#open();
    activity[field] = (activity[field] ?? 0) + amount;
  }

  #open(): Tally {
    if (this.#tally) return this.#tally;
    this.#timer = setTimeout(() => this.flush(), FLUSH_AFTER_MS).unref();
    this.#tally = { counters: {}, activity: {}, uncapped: { spentUsd: 0, lostUsd: 0 } };
    return this.#tally;
  }
}
