import { isGuarded, type Tool } from '../agent/tool.ts';
import type { ToolUse } from '../run/content.ts';
import { type CallOutcome, type OpenStep, readCall } from '../run/journal.ts';
import type { Call } from '../run/run.ts';
import { callError } from './call-errors.ts';
import { admit, type CallScope, type Halt } from './checks.ts';
import { runRepeatable } from './execute.ts';
import type { ClaimedStep, StepRecord } from './ports.ts';
import { findRepeat, foreseeRepeat, REFUSE_AT, type Repeat, remember, STOP_AT, WARN_AT } from './repeats.ts';
import type { Answered } from './results.ts';
import { runGuarded } from './writes.ts';

export type CallsOutcome = { kind: 'answered'; answered: Answered[] } | Halt;

/** Gives every call of a reply an outcome, in order. Neighbouring reads run together; any other call runs alone. */
export async function runCalls(uses: ToolUse[], step: ClaimedStep, record: StepRecord): Promise<CallsOutcome> {
  if (step.open?.abandoned) return { kind: 'answered', answered: closeCalls(uses, step.open) };

  const outcomes = new Outcomes(step, record);
  const polls = uses.some((use) => findTool(use, step)?.polls);
  const foreseen = polls ? undefined : foreseeRepeat(uses, step.counts.prints ?? []);
  const looping = foreseen !== undefined && foreseen.time >= REFUSE_AT;

  for (const [index, use] of uses.entries()) {
    if (outcomes.has(use)) continue;
    const tool = findTool(use, step);
    // A write's checks must see what came before it, and a crash in it must not run that again.
    if (tool && tool.effect !== 'read') await outcomes.save();

    const scope: CallScope = { use, step, record, earlier: () => outcomes.earlier(uses.slice(0, index)) };
    const verdict = looping ? REPEATED : await admit(tool, scope);
    if (verdict.kind === 'admitted' && verdict.tool.effect === 'read') {
      outcomes.expect(use, runRepeatable(verdict));
      continue;
    }

    const guarded = verdict.kind === 'admitted' && isGuarded(verdict.tool);
    const result = verdict.kind !== 'admitted' ? verdict : await (guarded ? runGuarded : runRepeatable)(verdict);
    if (result.kind !== 'outcome') {
      await outcomes.save();
      return result;
    }
    outcomes.set(use, result.outcome, { saved: guarded });
    if (verdict.kind === 'admitted') await outcomes.save();
  }

  const answered = await outcomes.all(uses);
  if (!answered) {
    await outcomes.save();
    return { kind: 'interrupted' };
  }
  if (polls) step.counts.prints = [];
  else countRepeat(looping ? foreseen : findRepeat(answered, step.counts.prints ?? []), answered, step);
  return { kind: 'answered', answered };
}

function closeCalls(uses: ToolUse[], { outcomes, intents }: OpenStep): Answered[] {
  const notRun = callError('cancelled', 'This call was not run: the run was stopped first.');
  const cutOff = callError('outcome_unknown', 'This call was cut off, and may or may not have happened.');
  return uses.map((use) => ({
    use,
    outcome: outcomes.get(use.id) ?? { error: intents.has(use.id) ? cutOff : notRun },
  }));
}

/** The code is today's, but a run may call only the tools that it was offered. */
function findTool({ name }: ToolUse, { agent, binding }: ClaimedStep): Tool | undefined {
  const offered = binding.prompt.tools.some((spec) => spec.name === name);
  return offered ? agent.tools.find((tool) => tool.name === name) : undefined;
}

const REPEATED = {
  kind: 'outcome',
  outcome: {
    error: callError(
      'repeated_call',
      'This call was not run: it has given the same result three times. Do not make it again. ' +
        'Take another approach, or say what you could not do.',
    ),
  },
} as const;

const WARNING =
  'Warning: this is the third time that this call has given this result, and it will not be run again. ' +
  'Take another approach, or say what you could not do.';

function countRepeat({ time, print }: Repeat, answered: Answered[], { counts }: ClaimedStep): void {
  counts.prints = remember(counts.prints ?? [], print);
  if (time < WARN_AT) return;
  for (const call of answered) {
    const remark = time === WARN_AT ? [call.outcome.remark, WARNING].filter(Boolean).join(' ') : undefined;
    call.outcome = { ...call.outcome, repeat: time, remark };
  }
  if (time < STOP_AT) return;
  const tools = [...new Set(answered.map(({ use }) => use.name))].join(', ');
  const message = `The model made the same calls five times with the same results (${tools}).`;
  counts.stopping = { status: 'failed', reason: 'repeated_calls', message };
}

/** The outcomes of one step. Those that can safely be lost are not saved until something depends on them. */
class Outcomes {
  readonly #step: ClaimedStep;
  readonly #record: StepRecord;
  readonly #known: Map<string, CallOutcome>;
  #unsaved = new Map<string, CallOutcome>();
  #running: Promise<void>[] = [];

  constructor(step: ClaimedStep, record: StepRecord) {
    this.#step = step;
    this.#record = record;
    this.#known = new Map(step.open?.outcomes);
  }

  has({ id }: ToolUse): boolean {
    return this.#known.has(id);
  }

  set({ id }: ToolUse, outcome: CallOutcome, { saved = false } = {}): void {
    this.#known.set(id, outcome);
    if (!saved) this.#unsaved.set(id, outcome);
  }

  expect(use: ToolUse, running: ReturnType<typeof runRepeatable>): void {
    this.#running.push(running.then((result) => void (result.kind === 'outcome' && this.set(use, result.outcome))));
  }

  async save(): Promise<void> {
    await Promise.all(this.#running.splice(0));
    if (this.#unsaved.size === 0) return;
    await this.#record.saveOutcomes(this.#unsaved);
    this.#unsaved = new Map();
  }

  /** Nothing, if a read was interrupted. */
  async all(uses: ToolUse[]): Promise<Answered[] | undefined> {
    await Promise.all(this.#running.splice(0));
    if (!uses.every((use) => this.has(use))) return undefined;
    return uses.map((use) => ({ use, outcome: this.#known.get(use.id) as CallOutcome }));
  }

  earlier(uses: ToolUse[]): Call[] {
    const { history, totals } = this.#step;
    return [...history.calls, ...uses.map((use) => readCall(use, totals.steps, this.#known.get(use.id)))];
  }
}
