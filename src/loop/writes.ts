import { isToolError } from '../agent/tool-error.ts';
import type { CallOutcome } from '../run/journal.ts';
import { toJson } from '../run/json.ts';
import { type Attempt, attempt } from './attempt.ts';
import { describeFailure, type Failure } from './call-errors.ts';
import { type Admitted, type CallResult, outcomeUnknown } from './checks.ts';
import { asksForRetry, backOff, execution, idempotencyKey, MOST_ATTEMPTS, outcomeOf } from './execute.ts';
import type { Write, WriteState } from './ports.ts';

// Services commonly honour a key for 24 hours.
const KEY_HONOURED_MS = 23 * 3_600_000;
const STALE_INTENT_MS = 2000;

/** Runs a `keyed` or `once` call, between an intent and a result, so that it is never made twice. */
export async function runGuarded(call: Admitted): Promise<CallResult> {
  const { use, step, tool, record } = call;
  const write: Write = {
    callId: use.id,
    // A deploy may have changed how the key is made since this write began.
    key: step.open?.intents.get(use.id) ?? idempotencyKey(call),
    shared: call.ownKey !== undefined,
    input: toJson(call.input),
    rerunMs: tool.effect === 'keyed' ? KEY_HONOURED_MS : 0,
  };

  const asked = Date.now();
  let state = await record.beginWrite(write);
  // This process may have been frozen while the run moved on. Asking again narrows that window.
  if (state.kind === 'go' && Date.now() - asked > STALE_INTENT_MS) state = await record.beginWrite(write);

  switch (state.kind) {
    case 'go':
      return perform(call, write, state.rerun);
    case 'unknown':
      return outcomeUnknown(use, 'It began, and its worker stopped before the result was saved.');
    case 'in_use': {
      const message = `The run ${JSON.stringify(state.runId)} is making the same ${tool.name} call.`;
      const forMs = Math.min(Math.max(Math.ceil(state.forMs / 2), 100), 10_000);
      return { kind: 'wait', reason: 'key_in_use', message, forMs };
    }
    case 'done': {
      const outcome = replay(state);
      await record.saveOutcomes(new Map([[use.id, outcome]]));
      return { kind: 'outcome', outcome };
    }
  }
}

async function perform(call: Admitted, write: Write, rerun: boolean): Promise<CallResult> {
  const { use, step, tool, record } = call;
  const started = performance.now();
  let inDoubt = rerun;

  for (let attempts = 1; ; attempts += 1) {
    const result = await attempt(
      execution(call, () => write.key),
      tool.timeoutMs,
    );
    const unclear = !isClear(result);
    inDoubt ||= unclear;
    const again = unclear ? tool.effect === 'keyed' : asksForRetry(result);
    if (result.kind === 'timeout') void recordLate(result, call, write, started);
    if (again && attempts < MOST_ATTEMPTS && (await backOff(attempts, step.signal))) continue;

    // "Try later" speaks for this attempt only, not for an earlier one that got no answer.
    if (unclear || (again && inDoubt)) {
      if (again && attempts < MOST_ATTEMPTS) return { kind: 'interrupted' };
      const { message, detail } = describeFailure(result as Failure, 'It');
      return outcomeUnknown(use, message, detail);
    }
    const outcome = await outcomeOf(result, call, started);
    await record.endWrite(write, outcome);
    return { kind: 'outcome', outcome };
  }
}

/** Whether the attempt says what happened: a result, or a ToolError, which means that nothing did. */
function isClear(result: Attempt<unknown>): boolean {
  return result.kind === 'returned' || (result.kind === 'threw' && isToolError(result.thrown));
}

/** A write that succeeds after its timeout is the only witness of what happened. */
async function recordLate(
  { late }: Extract<Attempt<unknown>, { kind: 'timeout' }>,
  call: Admitted,
  write: Write,
  started: number,
): Promise<void> {
  const result = await late;
  if (result.kind !== 'returned') return;
  // If the worker has closed meanwhile, the run goes on waiting for a person.
  await call.record.endWrite(write, await outcomeOf(result, call, started)).catch(() => {});
}

function replay({ byThisCall, input, outcome }: Extract<WriteState, { kind: 'done' }>): CallOutcome {
  if (outcome && byThisCall) return outcome;
  if (!outcome) {
    const shown = 'This was already done, by a run whose record is no longer kept. It was not done again.';
    return { shown, result: null, replayed: true };
  }
  const remark = `This was already done, with the input ${JSON.stringify(input)}, and was not done again. The result is that of the first time.`;
  return { ...outcome, ms: 0, remark, replayed: true };
}
