import { isToolUse, userMessage } from '../run/content.ts';
import type { Reply } from '../run/journal.ts';
import { runCalls } from './calls/calls.ts';
import { presentResults } from './calls/results.ts';
import { forgetAttempts } from './calls/tool-limits.ts';
import type { ClaimedStep, StepOutcome, StepPorts } from './ports.ts';
import { judgeAnswer } from './reply/answer.ts';
import { dropped, factsOf, kept } from './reply/appending.ts';
import { ask } from './reply/ask.ts';
import { countStep, dueEnding, lastTurn } from './reply/last-turn.ts';
import { overflowed, overflowsOf, withoutReply } from './reply/no-reply.ts';
import { openRun } from './reply/opening.ts';
import { forgetDropped, readStopReason } from './reply/stop-reasons.ts';
import { isFull, summarise } from './transcript/summary.ts';

/** One model reply, then its calls. Safe to run again after a crash at any line. */
export async function runStep(step: ClaimedStep, ports: StepPorts): Promise<StepOutcome> {
  if (step.open) return answerCalls(step.open.reply, step, ports);

  const stopped = dueEnding(step);
  if (stopped) return lastTurn(stopped, step, ports);

  const opening = await openRun(step);
  if (opening) return opening;

  const window = overflowsOf(step).window ?? ports.windowOf(step.binding.model);
  if (isFull(step, window)) return summarise(step, window, ports);

  const answer = await ask(step, ports.model);
  if (answer.kind !== 'reply' || overflowed(answer)) return withoutReply(answer, step, ports);

  const read = readStopReason(answer.reply, step);
  const verdict = read.kind === 'answer' ? await judgeAnswer(read.content, step) : read;
  if (verdict.kind === 'drop') {
    return { next: verdict.next, append: dropped(answer.reply, verdict.cause, step, verdict.tell) };
  }

  const reply = { content: verdict.content, ...factsOf(answer.reply) };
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
  return { next: calls.next, append: { messages, note: Object.assign(note, { calls: notes }) } };
}

function countKept({ totals, counts }: ClaimedStep): void {
  totals.steps += 1;
  countStep(counts);
  forgetDropped(counts);
  forgetAttempts(counts);
}
