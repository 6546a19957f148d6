import { isGuarded } from '../../agent/tool.ts';
import { fingerprint, type JsonObject, toJson } from '../../base/json.ts';
import type { Waiting } from '../model.ts';
import { attemptTool } from '../user-code/attempt.ts';
import { callError, describeFailure } from './call-errors.ts';
import { type Admitted, admit, type CallResult, contextOf, refuse } from './checks.ts';
import { shownInput } from './identity.ts';
import { replay, writeOf } from './writes.ts';

/** Lets an admitted call through if it needs no approval, or has it. */
export async function checkApproval(call: Admitted): Promise<Admitted | CallResult> {
  const { tool, use, step, record } = call;
  const { asked, decisions = [] } = step.open?.marks.get(use.id) ?? {};
  if (decisions.some(({ kind }) => kind === 'approved')) return asApproved(call, asked as JsonObject);

  const denial = decisions.find(({ kind }) => kind === 'denied');
  if (denial)
    return refuse(callError('denied', `This call was denied${denial.reason ? `: ${denial.reason}` : '.'}`), call);

  // Once a person has been asked, only their answer counts.
  if (!asked) {
    const { needsApproval = false } = tool;
    if (needsApproval === false || step.open?.intents.has(use.id)) return call;
    const ask = (controller: AbortController): unknown =>
      needsApproval === true || needsApproval(call.input, contextOf(call, controller));
    const needed = await attemptTool(call, ask, tool.timeoutMs, step.signal);
    if (needed.kind === 'interrupted') return needed;
    if (needed.kind !== 'returned') return refuse(describeFailure(needed, 'A check on this call'), call);
    // Only `false` skips the approval, so that a hook that forgets to return cannot let a payment through.
    if (needed.value === false) return call;
  }

  // Nobody should be asked to approve what will not run again anyway.
  const done = isGuarded(tool) ? await record.findWrite(writeOf(call)) : undefined;
  if (done) return { kind: 'outcome', outcome: replay(done) };

  const pending = {
    callId: use.id,
    tool: use.name,
    input: asked ?? shownInput(call),
    reason: 'approval',
    timeoutMs: tool.approvalTimeoutMs,
  } as const;
  return { kind: 'wait', ...awaitApprovals([pending]) };
}

/** A default or a deploy can make the same call parse differently now. Only what the person saw may run. */
async function asApproved(call: Admitted, approved: JsonObject): Promise<Admitted | CallResult> {
  // Format 1 stored the parsed input's own JSON as the question.
  const isApproved = (again: Admitted): boolean =>
    [shownInput(again), toJson(again.input)].map(fingerprint).includes(fingerprint(approved));
  if (isApproved(call)) return call;
  const again = await admit(call.tool, { ...call, use: { ...call.use, input: approved } });
  if (again.kind !== 'admitted') return again;
  if (isApproved(again)) return { ...again, use: call.use };
  return refuse(callError('denied', 'The tool has changed since this call was approved. Make the call again.'), call);
}

export function awaitApprovals(pending: NonNullable<Waiting['pending']>): Waiting {
  const tools = [...new Set(pending.map(({ tool }) => tool))].join(', ');
  return {
    reason: 'approval',
    message: `A person must approve or deny ${pending.length > 1 ? 'calls' : 'a call'} to ${tools}.`,
    pending,
  };
}
