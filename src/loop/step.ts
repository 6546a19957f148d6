import { isToolUse, type Message, textsOf, userMessage } from '../run/content.ts';
import type { Reply, ReplyFacts, StepNote } from '../run/journal.ts';
import { judgeAnswer } from './answer.ts';
import { ask, retryLater } from './ask.ts';
import { runCalls } from './calls.ts';
import { encode } from './history.ts';
import { openRun } from './opening.ts';
import type { ClaimedStep, Ending, ModelFault, Next, StepOutcome, StepPorts } from './ports.ts';
import { presentResults } from './results.ts';
import { readStopReason } from './stop-reasons.ts';

/** One model reply, then its calls. Safe to run again after a crash at any line. */
export async function runStep(step: ClaimedStep, ports: StepPorts): Promise<StepOutcome> {
  if (step.open) return answerCalls(step.open.reply, step, ports);

  const stopped = step.counts.stopping ?? checkCeiling(step);
  if (stopped) return lastTurn(stopped, step, ports);

  const opening = await openRun(step);
  if (opening) return opening;

  const answer = await ask(step, ports.model);
  if (answer.kind !== 'reply') {
    const append = answer.partial && dropped(answer.partial, causeOfLoss(answer), step);
    if (answer.kind === 'transient') return { next: retryLater(answer.message, step, ports.retryMs), append };
    if (answer.kind === 'rejected') return { next: fail(answer), append };
    return { next: answer, append };
  }

  const read = readStopReason(answer.reply, step);
  const verdict = read.kind === 'answer' ? await judgeAnswer(read.content, step) : read;
  if (verdict.kind === 'drop') {
    return { next: verdict.next, append: dropped(answer.reply, verdict.cause, step, verdict.tell) };
  }

  const reply = { ...factsOf(answer.reply), content: verdict.content };
  countKept(step);
  if (verdict.kind === 'keep')
    return { next: verdict.next, append: kept(reply, step, verdict.tell ? userMessage(verdict.tell) : undefined) };

  // Saved before any tool runs: asked again, the model could choose other calls.
  await ports.record.saveReply(reply);
  return answerCalls(reply, step, ports);
}

async function answerCalls(reply: Reply, step: ClaimedStep, { record }: StepPorts): Promise<StepOutcome> {
  const calls = await runCalls(reply.content.filter(isToolUse), step, record);
  if (calls.kind !== 'answered') return { next: calls };

  const { message, notes } = presentResults(calls.answered);
  step.totals.toolErrors += notes.filter((note) => note.error).length;
  const { messages, note } = kept(reply, step, message);
  return { next: calls.next, append: { messages, note: { ...note, calls: notes } } };
}

function checkCeiling({ agent, counts }: ClaimedStep): Ending | undefined {
  if ((counts.steps ?? 0) < agent.maxSteps) return undefined;
  const message = `The run used its ${agent.maxSteps} steps without finishing. Redrive it for as many again, or raise maxSteps.`;
  return { status: 'failed', reason: 'max_steps', message };
}

const LAST_WORDS =
  'This run has been stopped, and you can call no more tools. In a few sentences, tell the person who takes ' +
  'over what has been done and what is still unresolved.';

/** The run fails whatever the answer is, so a model that cannot give one is not waited for. */
async function lastTurn(ending: Ending, step: ClaimedStep, { model }: StepPorts): Promise<StepOutcome> {
  const answer = await ask(step, model, encode(userMessage(LAST_WORDS)));
  const spent = answer.kind === 'reply' ? answer.reply : answer.partial;
  const append = spent && dropped(spent, 'last_turn', step);
  const comesBack = answer.kind === 'rate_limited' || answer.kind === 'interrupted' || answer.kind === 'continue';
  if (comesBack || (answer.kind === 'wait' && answer.reason !== 'budget')) return { next: answer, append };

  const spoke = answer.kind === 'reply' && answer.reply.stopReason !== 'refusal';
  const unresolved = spoke ? textsOf(answer.reply.content).join('').trim() : '';
  return { next: { kind: 'end', ...ending, unresolved: unresolved || undefined }, append };
}

function causeOfLoss(fault: ModelFault): string {
  if (fault.kind === 'rejected') return fault.reason;
  return fault.kind === 'continue' ? 'kept_short' : 'cut_stream';
}

function fail({ reason, message }: Pick<Ending, 'reason' | 'message'>): Next {
  return { kind: 'end', status: 'failed', reason, message };
}

function countKept({ totals, counts }: ClaimedStep): void {
  totals.steps += 1;
  counts.steps = (counts.steps ?? 0) + 1;
  counts.dropped = undefined;
  counts.cutAt = undefined;
  counts.attempts = undefined;
}

type Appended = { messages: Message[]; note: StepNote };

function kept(reply: Reply, { totals }: ClaimedStep, response?: Message): Appended {
  const note: StepNote = { type: 'step', number: totals.steps, ...factsOf(reply) };
  return { messages: [{ role: 'assistant', content: reply.content }, ...(response ? [response] : [])], note };
}

function dropped(reply: ReplyFacts, cause: string, { totals }: ClaimedStep, tell?: string): Appended {
  const note: StepNote = { type: 'step', number: totals.steps + 1, ...factsOf(reply), dropped: cause };
  return { messages: tell ? [userMessage(tell)] : [], note };
}

function factsOf({ model, stopReason, usage, costUsd, ms }: ReplyFacts): ReplyFacts {
  return { model, stopReason, usage, costUsd, ms };
}
