import type { ToolUse } from '../../run/content.ts';
import { type CallOutcome, readCall, withMarks } from '../../run/journal.ts';
import type { Call } from '../../run/run.ts';
import type { ClaimedStep, StepRecord } from '../ports.ts';
import type { CallResult, Halt } from './checks.ts';

/** The outcomes of one step's calls. Those that can safely be lost are not saved until something depends on them. */
export class Outcomes {
  /** Set when a read was interrupted or must wait, and so has no outcome. */
  halt?: Halt;
  readonly #step: ClaimedStep;
  readonly #record: StepRecord;
  readonly #known: Map<string, CallOutcome>;
  #unsaved = new Map<string, CallOutcome>();
  readonly #running: Promise<void>[] = [];

  constructor(step: ClaimedStep, record: StepRecord) {
    this.#step = step;
    this.#record = record;
    this.#known = new Map(step.open?.outcomes);
  }

  get({ id }: ToolUse): CallOutcome | undefined {
    return this.#known.get(id);
  }

  /** Keeps the call's outcome. If it has none, gives back the halt that says why. */
  take({ id }: ToolUse, result: CallResult, { saved = false } = {}): Halt | undefined {
    if (result.kind !== 'outcome') return result;
    this.#known.set(id, result.outcome);
    if (!saved) this.#unsaved.set(id, result.outcome);
    return undefined;
  }

  /** Tracks a read that is still running. `settle` waits for it. */
  expect(use: ToolUse, running: Promise<CallResult>): void {
    const noted = running.then((result) => {
      const halt = this.take(use, result);
      if (halt && this.halt?.kind !== 'interrupted') this.halt = halt;
    });
    noted.catch(() => {}); // `settle` throws it
    this.#running.push(noted);
  }

  async settle(): Promise<void> {
    await Promise.all(this.#running.splice(0));
  }

  async save(): Promise<void> {
    await this.settle();
    if (this.#unsaved.size === 0) return;
    await this.#record.saveOutcomes(this.#unsaved);
    this.#unsaved = new Map();
  }

  asCalls(uses: ToolUse[]): Call[] {
    const { open, totals } = this.#step;
    return uses.map((use) => readCall(use, totals.steps, withMarks(this.get(use) ?? {}, open?.marks.get(use.id))));
  }
}
