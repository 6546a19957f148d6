/** Before a transcript outgrows the model's window, one turn summarises it, and a new one starts from that. */
import { isGuarded } from '../../agent/tool.ts';
import { type Message, plainText, textsOf, userMessage } from '../../run/content.ts';
import { SUMMARY } from '../../run/journal.ts';
import { encode, lengthAsText, mayHoldServerCalls } from '../../run/journal-format.ts';
import type { ClaimedStep, StepOutcome, StepPorts } from '../ports.ts';
import { dropped } from '../reply/appending.ts';
import { type Aside, ask } from '../reply/ask.ts';
import { forgetOverflows, overflowed, overflowsOf, withoutReply } from '../reply/no-reply.ts';
import { askAgain } from '../reply/stop-reasons.ts';
import { shorten } from './cutting.ts';
import { digest } from './digest.ts';
import type { Transcript } from './transcript.ts';

// A token usually has more bytes than this, so that the guess errs towards summarising early.
const BYTES_A_TOKEN = 3;
const FULL_AT = 0.85;

const INSTRUCTION = encode(
  userMessage(
    'This conversation is about to be replaced by your summary of it, after the original goal. Call no tool. Write ' +
      'all that you need to carry on: what has been done and found, with exact ids, names and figures; what failed; ' +
      'and what is left to do. Give the id of any call whose result you may want to read again.',
  ),
);

const NO_SUMMARY = 'The context window is full, and the model gave no summary to go on from.';

export async function summarise(step: ClaimedStep, window: number, ports: StepPorts): Promise<StepOutcome> {
  const answer = await ask(step, ports.model, requestForSummary(step, window));
  if (answer.kind !== 'reply' || overflowed(answer)) return withoutReply(answer, step, ports);

  // A summary that was cut short is still worth more than none.
  const { reply } = answer;
  const summary = reply.stopReason === 'refusal' ? '' : textsOf(reply.content).join('').trim();
  if (!summary) {
    return { next: askAgain(step, 'context_window', 2, NO_SUMMARY).next, append: dropped(reply, 'no_summary', step) };
  }
  forgetOverflows(step.counts);
  const { note } = dropped(reply, SUMMARY, step);
  return { next: { kind: 'continue' }, append: { messages: [freshStart(summary, step, window)], note } };
}

/** Whether to summarise now. Only if a reply has been kept since the last time, so that a run always gets further. */
export function isFull(step: ClaimedStep, window: number): boolean {
  const { agent, transcript } = step;
  const tokens = guessTokens(transcript);
  if (tokens === undefined) return false;
  return overflowsOf(step).times > 0 || tokens + Math.min(agent.maxTokens, window / 10) > FULL_AT * window;
}

/** The API's last count, which includes its reply, and a guess at what has come since. */
function guessTokens({ counted, messages }: Transcript): number | undefined {
  if (!counted) return undefined;
  const guessFrom = (first: number): number =>
    messages.slice(first).reduce((sum, message) => sum + lengthAsText(message), 0) / BYTES_A_TOKEN;
  const tokens = counted.tokens + guessFrom(counted.messages + 1);
  // With server tools the API adds up its passes over the transcript, so its count can be many times the size.
  return mayHoldServerCalls(messages[counted.messages]) ? Math.min(tokens, guessFrom(0)) : tokens;
}

/** The request must fit the window although the transcript may not, so it is cut, and more after each overflow. */
function requestForSummary(step: ClaimedStep, window: number): Aside {
  const { agent, transcript } = step;
  const maxTokens = Math.min(Math.max(agent.maxTokens, 4000), Math.ceil(window / 8));
  const excessTokens = (guessTokens(transcript) ?? 0) + maxTokens - 0.98 * window;
  const excess = Math.max(excessTokens * BYTES_A_TOKEN + INSTRUCTION.length, 0);
  const part = 0.6 ** Math.max(overflowsOf(step).times - 1, 0);
  const messages = digest(transcript.messages, (bytes) => (bytes - excess) * part);
  // The last count was of other messages, so the dollar limits must measure these afresh.
  return { messages: [...messages, INSTRUCTION], maxTokens, counted: undefined };
}

/** What follows the goal in the new transcript. The writes come from the record, so that no summary can lose one. */
function freshStart(summary: string, { agent, transcript }: ClaimedStep, window: number): Message {
  const writes = new Set(
    agent.tools.filter((tool) => isGuarded(tool) || tool.effect === 'idempotent').map(({ name }) => name),
  );
  const finished = transcript.calls
    .filter((call) => !call.error && !call.replayed && (call.childId || writes.has(call.tool)))
    .map(({ callId, tool, input }) => `- ${tool} ${shorten(JSON.stringify(input), 300)} (call ${callId})`);
  const room = (window / 10) * BYTES_A_TOKEN;
  const said = transcript.followUps.map(
    (sent) => `- ${shorten(plainText(JSON.parse(String(sent)).content), room / 2)}`,
  );
  const parts = [
    `Your summary of your work so far:\n\n${summary}`,
    list('These calls have been made, and must not be made again:', finished, room),
    list('The user has also said:', said, room),
    'Carry on from here.',
  ];
  return userMessage(parts.filter(Boolean).join('\n\n'));
}

/** The latest lines that fit. */
function list(heading: string, lines: string[], room: number): string {
  if (lines.length === 0) return '';
  let first = lines.length;
  for (let left = room; first > 0 && left >= (lines[first - 1] as string).length; first -= 1)
    left -= (lines[first - 1] as string).length;
  return [heading, ...(first > 0 ? [`- (${first} earlier ones)`] : []), ...lines.slice(first)].join('\n');
}
