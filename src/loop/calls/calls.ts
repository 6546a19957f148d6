import { ESCALATE } from '../../agent/escalate.ts';
import { isGuarded, type Tool } from '../../agent/tool.ts';
import type { ToolUse } from '../../run/content.ts';
import { type CallOutcome, withMarks } from '../../run/journal.ts';
import type { Call, CallError } from '../../run/run.ts';
import type { ClaimedStep, Next, StepRecord } from '../ports.ts';
import { countMiss, owedTool, WRONG_FIRST_CALL } from '../reply/tool-choice.ts';
import { awaitApprovals, checkApproval } from './approvals.ts';
import { callError } from './call-errors.ts';
import { type Admitted, admit, type CallResult, type CallScope, type Halt, refuse, wasOffered } from './checks.ts';
import { AWAIT_CHILDREN, hasStarted, visitChild } from './children.ts';
import { runRepeatable } from './execute.ts';
import { Outcomes } from './outcomes.ts';
import { watchForRepeats } from './repeat-policy.ts';
import { type Answered, project } from './results.ts';
import { runGuarded } from './writes.ts';

type CallsOutcome = { kind: 'answered'; answered: Answered[]; next: Next } | Halt;

/** The calls of one reply. */
interface Batch {
  uses: ToolUse[];
  step: ClaimedStep;
  record: StepRecord;
  outcomes: Outcomes;
  /** The error that every call gets, when they repeat earlier calls too often to be run. */
  refusal?: CallError;
}

/** Gives every call of a reply an outcome, and says what the run does next. */
export async function runCalls(uses: ToolUse[], step: ClaimedStep, record: StepRecord): Promise<CallsOutcome> {
  const batch: Batch = { uses, step, record, outcomes: new Outcomes(step, record) };
  if (step.open?.abandoned) return { kind: 'answered', answered: await collect(batch), next: { kind: 'continue' } };

  const polls = uses.some((use) => findTool(use, step)?.polls);
  const repeats = watchForRepeats(uses, step, polls);
  batch.refusal = repeats.refusal;
  const stop = await runInOrder(batch);
  if (stop && stop.kind !== 'end') {
    await batch.outcomes.save();
    return stop;
  }

  const answered = repeats.count(await collect(batch));
  const missed = answered.some(({ outcome }) => outcome.error?.code === WRONG_FIRST_CALL);
  const owed = missed ? owedTool(step, () => batch.outcomes.asCalls(uses)) : undefined;
  return { kind: 'answered', answered, next: stop ?? (owed ? countMiss(owed, step) : sleepOrContinue(answered)) };
}

function sleepOrContinue(answered: Answered[]): Next {
  const forMs = answered.reduce((longest, { outcome }) => Math.max(longest, outcome.sleepMs ?? 0), 0);
  return forMs > 0
    ? { kind: 'wait', reason: 'sleep', message: `A tool asked for a pause of ${forMs} ms.`, forMs }
    : { kind: 'continue' };
}

/**
 * Neighbouring reads run together, as do neighbouring sub-agents, and any other call runs alone. Gives the wait or
 * the ending that stopped the calls, if one did.
 */
async function runInOrder(batch: Batch): Promise<Halt | (Next & { kind: 'end' }) | undefined> {
  const { uses, step, outcomes } = batch;
  let childrenAtWork = false;
  for (const [index, use] of uses.entries()) {
    const tool = findTool(use, step);
    const joinsChildren = (tool?.child !== undefined || hasStarted(use, step)) && !tool?.ends;
    if (childrenAtWork && !joinsChildren) break;

    const halt = outcomes.get(use) ? undefined : await begin(batch, index, tool);
    if (halt === AWAIT_CHILDREN && joinsChildren) childrenAtWork = true;
    else if (halt) return halt;

    const outcome = outcomes.get(use);
    if (tool?.ends && outcome && !outcome.error) return endingOf(tool, outcome, step);
  }
  await outcomes.settle();
  return childrenAtWork ? AWAIT_CHILDREN : outcomes.halt;
}

/** Checks a call and starts it. A read is left running. Any other call is awaited, and gives a halt if it must wait. */
async function begin(batch: Batch, index: number, tool: Tool | undefined): Promise<Halt | undefined> {
  const { uses, step, record, outcomes, refusal } = batch;
  const use = uses[index] as ToolUse;
  const visit = (): Promise<CallResult> => visitChild(use, uses.slice(0, index), tool, step, record);
  if (hasStarted(use, step)) return outcomes.take(use, await visit());

  const runsAlone = tool !== undefined && (tool.effect !== 'read' || tool.ends || tool.child);
  if (runsAlone) {
    // Earlier calls finish and are saved first: this call's checks must see them, and a crash must not repeat them.
    await outcomes.save();
    if (outcomes.halt) return outcomes.halt;
  }

  const verdict = refusal ? refuse(refusal, { use, step }) : await check(batch, index);
  if (verdict.kind === 'wait' && verdict.reason === 'approval') return withLaterApprovals(verdict, batch, index);
  if (verdict.kind !== 'admitted') return outcomes.take(use, verdict);
  if (verdict.tool.child) return outcomes.take(use, await visit());
  if (runsAlone) return outcomes.take(use, await runAlone(verdict), { saved: true });
  outcomes.expect(use, runRepeatable(verdict));
  return undefined;
}

async function check({ uses, step, record, outcomes }: Batch, index: number): Promise<Admitted | CallResult> {
  const use = uses[index] as ToolUse;
  const before = (): Call[] => outcomes.asCalls(uses.slice(0, index));
  const owed = owedTool(step, before);
  if (owed && owed !== use.name && !step.open?.intents.has(use.id)) {
    return refuse(callError(WRONG_FIRST_CALL, `This call was not run. Call the tool ${owed} first.`), { use, step });
  }

  const scope: CallScope = { use, step, record, earlier: () => [...step.transcript.calls, ...before()] };
  const verdict = await admit(findTool(use, step), scope);
  return verdict.kind === 'admitted' ? checkApproval(verdict) : verdict;
}

async function runAlone(call: Admitted): Promise<CallResult> {
  if (isGuarded(call.tool)) return runGuarded(call);
  if (call.tool.effect !== 'read' && !(await call.record.mayWrite())) return { kind: 'interrupted' };
  const result = await runRepeatable(call);
  if (result.kind === 'outcome') await call.record.saveOutcomes(new Map([[call.use.id, result.outcome]]));
  return result;
}

/** Adds the reply's later calls that need approval, so that a person can decide on all at once. They run in order. */
async function withLaterApprovals(first: Halt & { kind: 'wait' }, batch: Batch, index: number): Promise<Halt> {
  const pending = [...(first.pending ?? [])];
  for (let later = index + 1; later < batch.uses.length; later += 1) {
    const verdict = await check(batch, later);
    if (verdict.kind === 'wait' && verdict.reason === 'approval') pending.push(...(verdict.pending ?? []));
  }
  return { kind: 'wait', ...awaitApprovals(pending) };
}

function endingOf(tool: Tool, { result }: CallOutcome, { agent }: ClaimedStep): Next & { kind: 'end' } {
  // The tool is compared by name, because the agent may come from another copy of this package.
  const escalates = agent.escalate && tool.name === ESCALATE.name;
  if (!escalates) return { kind: 'end', status: 'completed', reason: 'ending_tool', output: result };
  const { reason, unresolved } = result as { reason: string; unresolved: string };
  return { kind: 'end', status: 'escalated', reason: 'escalation', message: reason, unresolved };
}

const NOT_RUN = callError('cancelled', 'This call was not run: the run ended first.');
const CUT_OFF = callError('outcome_unknown', 'This call was cut off, and may or may not have happened.');

/** The API wants a result for every call, so one that will never run is closed with an error. */
function collect({ uses, step, outcomes }: Batch): Promise<Answered[]> {
  return Promise.all(
    uses.map(async (use) => {
      const began = step.open?.intents.has(use.id) || hasStarted(use, step);
      const outcome = outcomes.get(use) ?? { error: began ? CUT_OFF : NOT_RUN };
      // A result that a person gave has not been through `toModel`.
      const projected =
        outcome.error || outcome.shown !== undefined
          ? {}
          : await project(outcome.result, findTool(use, step), { step, use });
      return { use, outcome: withMarks({ ...outcome, ...projected }, step.open?.marks.get(use.id)) };
    }),
  );
}

/** The tool as it is deployed now, provided that the run was offered one of that name. */
function findTool(use: ToolUse, step: ClaimedStep): Tool | undefined {
  return wasOffered(use, step) ? step.agent.tools.find(({ name }) => name === use.name) : undefined;
}
