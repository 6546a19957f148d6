import type { ToolUse } from '../../run/content.ts';
import type { CallError } from '../../run/run.ts';
import type { ClaimedStep } from '../ports.ts';
import { stopRun } from '../reply/last-turn.ts';
import { callError } from './call-errors.ts';
import { findRepeat, foreseeRepeats, type Repeat, remember } from './repeats.ts';
import type { Answered } from './results.ts';

interface RepeatCounts {
  /** The signatures of the latest steps, as `repeats.ts` makes them. */
  prints?: string[];
}

/** A kind of loop is warned of at the time `warnAt`, refused at the next, and stopped at the one after that. */
interface Kind {
  timeOf(repeat: Repeat): number;
  warnAt: number;
  warning: string;
  refusal: CallError;
  /** Ends the sentence that says why the run was stopped. */
  stopped: string;
}

const ADVICE = 'Take another approach, or say what you could not do.';
const refusalOf = (given: string): CallError =>
  callError('repeated_call', `This call was not run: it has given ${given}. Do not make it again. ${ADVICE}`);

const EXACT: Kind = {
  timeOf: ({ time }) => time,
  warnAt: 3,
  warning: `Warning: this is the third time that this call has given this result, and it will not be run again. ${ADVICE}`,
  refusal: refusalOf('the same result three times'),
  stopped: 'five times with the same results',
};

// Results that are only alike are allowed more rounds, because a fresh id or the time is now and then just what the model wants.
const ALIKE: Kind = {
  timeOf: ({ timeAlike }) => timeAlike,
  warnAt: 8,
  warning: `Warning: this is the eighth time that this call has given this result, but for ids and times, and it will not be run again. ${ADVICE}`,
  refusal: refusalOf('the same result eight times, but for ids and times'),
  stopped: 'ten times with results that differed only in ids and times',
};

const [WARN, REFUSE, STOP] = [0, 1, 2];

interface Loop {
  kind: Kind;
  repeat: Repeat;
  /** How many times have passed since the one that is warned of. */
  stage: number;
}

interface RepeatWatch {
  /** The answer to every call of a step that is not to run. */
  refusal?: CallError;
  /** Remembers the step, and marks its calls if it is a repeat. */
  count(answered: Answered[]): Answered[];
}

/** What is done about a loop: first a warning, then a refusal, and then the run is stopped. */
export function watchForRepeats(uses: ToolUse[], step: ClaimedStep, polls: boolean): RepeatWatch {
  const counts: RepeatCounts = step.counts;
  const signatures = counts.prints ?? [];
  const refused = polls ? undefined : furthestLoop(foreseeRepeats(uses, signatures), REFUSE);

  const count = (answered: Answered[]): Answered[] => {
    counts.prints = [];
    if (polls || answered.some(({ outcome }) => outcome.sleepMs !== undefined)) return answered;
    const repeat = refused?.repeat ?? findRepeat(answered, signatures);
    counts.prints = remember(signatures, repeat.signature);
    const loop = refused ?? furthestLoop([repeat], WARN);
    if (!loop) return answered;

    const { kind, stage } = loop;
    if (stage >= STOP) {
      const tools = [...new Set(uses.map(({ name }) => name))].join(', ');
      const message = `The model made the same calls ${kind.stopped} (${tools}).`;
      stopRun(step.counts, { status: 'failed', reason: 'repeated_calls', message });
    }
    return answered.map(({ use, outcome }) => {
      const remark = stage === WARN ? [outcome.remark, kind.warning].filter(Boolean).join(' ') : undefined;
      return { use, outcome: { ...outcome, repeat: kind.timeOf(repeat), remark } };
    });
  };
  return { refusal: refused?.kind.refusal, count };
}

/** The loop that has come furthest, if any has reached the stage `least`. */
function furthestLoop(repeats: Repeat[], least: number): Loop | undefined {
  let furthest: Loop | undefined;
  for (const kind of [EXACT, ALIKE]) {
    for (const repeat of repeats) {
      const stage = kind.timeOf(repeat) - kind.warnAt;
      if (stage >= least && (!furthest || stage > furthest.stage)) furthest = { kind, repeat, stage };
    }
  }
  return furthest;
}
