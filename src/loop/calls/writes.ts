import { isToolError } from '../../agent/tool-error.ts';
import type { CallOutcome } from '../../run/journal.ts';
import type { DoneWrite, Permit, Write } from '../ports.ts';
import { type Attempt, attemptToEnd } from '../user-code/attempt.ts';
import { describeFailure, type Failure } from './call-errors.ts';
import { type Admitted, type CallResult, outcomeUnknown } from './checks.ts';
import { asksForRetry, backOff, execution, MOST_ATTEMPTS, outcomeOf, writeContext } from './execute.ts';
import { aliasesOf, idempotencyKey, recordedInput } from './identity.ts';
import { project } from './results.ts';
import { Stragglers } from './stragglers.ts';
import { attemptsMade, obtainPermit } from './tool-limits.ts';

// Services commonly honour a key for 24 hours.
const KEY_HONOURED_MS = 23 * 3_600_000;
const STALE_INTENT_MS = 2000;

/** Runs a `keyed` or `once` call. An intent is saved before it and the outcome after, so it is never made twice. */
export async function runGuarded(call: Admitted): Promise<CallResult> {
  const write = writeOf(call);
  const stragglers = new Stragglers(call, write, performance.now());
  for (let rounds = 1; ; rounds += 1) {
    // The permit comes before the intent, so that a crash while waiting for it leaves no write in doubt.
    const permit = await obtainPermit(call, attemptsMade(call));
    if (permit.kind !== 'permit') return permit;
    const result = await beginAndPerform(call, write, stragglers, permit).finally(permit.returnIfUnused);
    if (result.kind !== 'wait' || result.reason !== 'outcome_unknown') return result;

    const found = await reconcile(call, write);
    // While an attempt still runs in this process, "it did not happen" may only mean "not yet".
    const mayRerun = rounds < MOST_ATTEMPTS && !stragglers.running;
    if (found === 'unsure' || (found === 'not_happened' && !mayRerun)) return result;
    if (found === 'not_happened') await call.record.forgetWrite(write);
    else return finish(call, write, found);
  }
}

export function writeOf(call: Admitted): Write {
  const { use, step, tool } = call;
  // A deploy may have changed how the key is made since this write began.
  const begunAs = step.open?.intents.get(use.id);
  return {
    callId: use.id,
    key: begunAs ?? idempotencyKey(call),
    aliases: begunAs ? undefined : aliasesOf(call),
    shared: call.ownKey !== undefined,
    input: recordedInput(call),
    rerunMs: tool.effect === 'keyed' ? KEY_HONOURED_MS : 0,
  };
}

async function beginAndPerform(
  call: Admitted,
  write: Write,
  stragglers: Stragglers,
  permit: Permit,
): Promise<CallResult> {
  const { use, step, tool, record } = call;
  if (step.signal.aborted) return { kind: 'interrupted' };
  const asked = Date.now();
  let state = await record.beginWrite(write);
  // A slow answer may mean that this process was frozen, and that another worker has the run now. So ask again.
  if (state.kind === 'go' && Date.now() - asked > STALE_INTENT_MS) state = await record.beginWrite(write);

  if ('key' in state) write.key = state.key;

  switch (state.kind) {
    case 'go':
      return perform(call, write, stragglers, state.rerun, permit);
    case 'interrupted':
      return state;
    case 'unknown':
      return outcomeUnknown(use, 'It began, and no result was saved.');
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

async function perform(
  call: Admitted,
  write: Write,
  stragglers: Stragglers,
  rerun: boolean,
  first: Permit,
): Promise<CallResult> {
  const { use, step, tool } = call;
  const started = performance.now();
  let inDoubt = rerun;
  let unanswered: Failure | undefined;
  let permit = first;

  for (let attempts = attemptsMade(call) + 1; ; attempts += 1) {
    const result = await attemptToEnd(call, execution(call, permit, write), tool.timeoutMs);
    if (result.kind === 'timeout') stragglers.add(result.late);
    const unclear = !isClear(result);
    if (unclear) unanswered = result as Failure;
    inDoubt ||= unclear;
    const again = unclear ? tool.effect === 'keyed' : asksForRetry(result);
    const retries = again && attempts < MOST_ATTEMPTS;
    const goesOn = retries && (await backOff(attempts, step.signal));
    if (stragglers.success) return { kind: 'outcome', outcome: stragglers.success };
    if (goesOn) {
      // With an intent saved, a crash while waiting would leave the write in doubt. So with no permit at hand the
      // run is parked, and the intent is withdrawn if no attempt can have happened.
      const next = await obtainPermit(call, attempts, { waits: false });
      if (next.kind === 'permit') {
        permit = next;
        continue;
      }
      if (!inDoubt) await call.record.forgetWrite(write);
      return next;
    }

    // A ToolError speaks for its own attempt, not for an earlier one that got no answer.
    if (result.kind === 'returned' || !inDoubt) return finish(call, write, await outcomeOf(result, call, started));
    if (retries) return { kind: 'interrupted' };

    // Asked at once, the service could say "no" of a request that is still on its way.
    if (tool.reconcile) await stragglers.wait(Math.min(2 * tool.timeoutMs + 1000, 10_000));
    if (stragglers.success) return { kind: 'outcome', outcome: stragglers.success };
    const { message, detail } = describeFailure(unanswered ?? result, 'It');
    const refusal = unclear ? undefined : describeFailure(result);
    const then = refusal ? ` Tried again, it gave ${refusal.code}, which says nothing of the earlier attempt.` : '';
    return outcomeUnknown(use, (unanswered ? message : 'It began, and no result was saved.') + then, detail);
  }
}

async function finish({ record }: Admitted, write: Write, outcome: CallOutcome): Promise<CallResult> {
  return { kind: 'outcome', outcome: await record.endWrite(write, outcome) };
}

/** Whether the attempt says what happened: a result, or a ToolError, which means that nothing did. */
function isClear(result: Attempt<unknown>): boolean {
  return result.kind === 'returned' || (result.kind === 'threw' && isToolError(result.thrown));
}

/** Has the tool ask its service. Anything but a plain yes or no leaves the question to a person. */
async function reconcile(call: Admitted, write: Write): Promise<CallOutcome | 'not_happened' | 'unsure'> {
  const { tool, input } = call;
  if (!tool.reconcile) return 'unsure';
  const ask = (controller: AbortController): ReturnType<NonNullable<typeof tool.reconcile>> =>
    tool.reconcile?.(input, writeContext(call, controller, write));
  const answer = await attemptToEnd(call, ask, tool.timeoutMs);
  const found = answer.kind === 'returned' ? answer.value : undefined;
  if (found?.happened === true) return { ...(await project(found.result, tool, call)), reconciled: true };
  return found?.happened === false ? 'not_happened' : 'unsure';
}

export function replay({ byThisCall, input, outcome }: DoneWrite): CallOutcome {
  if (outcome && byThisCall) return outcome;
  if (!outcome) {
    const shown = 'This was already done, by a run whose record is no longer kept. It was not done again.';
    return { shown, result: null, replayed: true };
  }
  const remark = `This was already done, with the input ${JSON.stringify(input)}, and was not done again. The result is that of the first time.`;
  return { ...outcome, ms: 0, sleepMs: undefined, remark, replayed: true };
}
