import { isToolUse, type Message, textsOf, userMessage } from '../run/content.ts';
import { type Reply, type ReplyFacts, type StepNote, SUMMARY } from '../run/journal.ts';
import { judgeAnswer } from './answer.ts';
import { ask, retryLater } from './ask.ts';
import { runCalls } from './calls.ts';
import { encode } from './history.ts';
import { openRun } from './opening.ts';
import type { Answer, ClaimedStep, Ending, ModelFault, Next, StepOutcome, StepPorts } from './ports.ts';
import { presentResults } from './results.ts';
import { askAgain, readStopReason } from './stop-reasons.ts';
import { askForSummary, freshStart, isFull } from './summary.ts';

/** One model reply, then its calls. Safe to run again after a crash at any line. */
export async function runStep(step: ClaimedStep, ports: StepPorts): Promise<StepOutcome> {
  if (step.open) return answerCalls(step.open.reply, step, ports);

  const stopped = step.counts.stopping ?? checkCeiling(step);
  if (stopped) return lastTurn(stopped, step, ports);

  const opening = await openRun(step);
  if (opening) return opening;

  const window = step.counts.window ?? ports.windowOf(step.binding.model);
  if (isFull(step, window)) return summarise(step, window, ports);

  const answer = await ask(step, ports.model);
  if (answer.kind !== 'reply' || overflowed(answer)) return withoutReply(answer, step, ports);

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

function withoutReply(answer: Answer, step: ClaimedStep, { retryMs }: StepPorts): StepOutcome {
  const { counts, history } = step;
  const spent = answer.kind === 'reply' ? answer.reply : answer.partial;
  const append = spent && dropped(spent, causeOfLoss(answer), step);
  if (answer.kind === 'transient') return { next: retryLater(answer.message, step, retryMs), append };
  if (answer.kind !== 'reply' && answer.kind !== 'rejected') return { next: answer, append };

  const fault = answer.kind === 'rejected' ? answer : WINDOW_FULL;
  const overflows = (counts.overflows ?? 0) + 1;
  if (fault.reason !== 'context_window' || !history.counted || overflows > MOST_OVERFLOWS)
    return { next: fail(fault), append };
  Object.assign(counts, { overflows, window: fault.window ?? counts.window });
  return { next: { kind: 'continue' }, append };
}

const MOST_OVERFLOWS = 5;
const WINDOW_FULL: ModelFault & { kind: 'rejected' } = {
  kind: 'rejected',
  reason: 'context_window',
  message: "The model's context window filled up, with nothing to summarise. Give it a smaller goal.",
};

function overflowed(answer: Answer): boolean {
  return answer.kind === 'reply' && answer.reply.stopReason === 'model_context_window_exceeded';
}

async function summarise(step: ClaimedStep, window: number, ports: StepPorts): Promise<StepOutcome> {
  const answer = await ask(step, ports.model, { ...askForSummary(step, window), counted: undefined });
  if (answer.kind !== 'reply' || overflowed(answer)) return withoutReply(answer, step, ports);

  // One that was cut short is still worth more than none.
  const summary = answer.reply.stopReason === 'refusal' ? '' : textsOf(answer.reply.content).join('').trim();
  if (!summary) {
    const { next } = askAgain(
      step,
      'context_window',
      2,
      'The context window is full, and the model gave no summary to go on from.',
    );
    return { next, append: dropped(answer.reply, 'no_summary', step) };
  }
  step.counts.overflows = undefined;
  const { note } = dropped(answer.reply, SUMMARY, step);
  return { next: { kind: 'continue' }, append: { messages: [freshStart(summary, step, window)], note } };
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
  const answer = await ask(step, model, {
    messages: [...step.history.closedMessages, encode(userMessage(LAST_WORDS))],
  });
  const spent = answer.kind === 'reply' ? answer.reply : answer.partial;
  const append = spent && dropped(spent, 'last_turn', step);
  const comesBack = answer.kind === 'rate_limited' || answer.kind === 'interrupted' || answer.kind === 'continue';
  if (comesBack || (answer.kind === 'wait' && answer.reason !== 'budget')) return { next: answer, append };

  const spoke = answer.kind === 'reply' && answer.reply.stopReason !== 'refusal';
  const unresolved = spoke ? textsOf(answer.reply.content).join('').trim() : '';
  return { next: { kind: 'end', ...ending, unresolved: unresolved || undefined }, append };
}

function causeOfLoss(fault: Answer): string {
  if (fault.kind === 'reply') return 'context_window';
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

function factsOf({ model, stopReason, usage, costUsd, ms, container }: ReplyFacts): ReplyFacts {
  return { model, stopReason, usage, costUsd, ms, container };
}
