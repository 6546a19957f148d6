import type { ToolUse } from '../run/content.ts';
import type { CallError } from '../run/run.ts';
import { callError } from './call-errors.ts';
import type { ClaimedStep } from './ports.ts';
import { findRepeat, foreseeRepeat, REFUSE_AT, remember, STOP_AT, WARN_AT } from './repeats.ts';
import type { Answered } from './results.ts';

const ADVICE = 'Take another approach, or say what you could not do.';
const WARNING = `Warning: this is the third time that this call has given this result, and it will not be run again. ${ADVICE}`;
const REFUSAL = callError(
  'repeated_call',
  `This call was not run: it has given the same result three times. Do not make it again. ${ADVICE}`,
);

export interface RepeatWatch {
  /** The answer to every call of a step that is not to run. */
  refusal?: CallError;
  /** Remembers the step, and marks its calls if it is a repeat. */
  count(answered: Answered[]): Answered[];
}

/** What is done about a loop: the third time a warning, the fourth a refusal, and the fifth the run is stopped. */
export function watchForRepeats(uses: ToolUse[], { counts }: ClaimedStep, polls: boolean): RepeatWatch {
  const { prints = [] } = counts;
  const foreseen = polls ? undefined : foreseeRepeat(uses, prints);
  const refused = foreseen && foreseen.time >= REFUSE_AT ? foreseen : undefined;

  const count = (answered: Answered[]): Answered[] => {
    counts.prints = [];
    if (polls || answered.some(({ outcome }) => outcome.sleepMs !== undefined)) return answered;
    const { time, print } = refused ?? findRepeat(answered, prints);
    counts.prints = remember(prints, print);
    if (time < WARN_AT) return answered;

    if (time >= STOP_AT) {
      const tools = [...new Set(uses.map(({ name }) => name))].join(', ');
      const message = `The model made the same calls five times with the same results (${tools}).`;
      counts.stopping = { status: 'failed', reason: 'repeated_calls', message };
    }
    return answered.map(({ use, outcome }) => {
      const remark = time === WARN_AT ? [outcome.remark, WARNING].filter(Boolean).join(' ') : undefined;
      return { use, outcome: { ...outcome, repeat: time, remark } };
    });
  };
  return { refusal: refused && REFUSAL, count };
}
