/** Before a transcript outgrows the model's window, one turn summarises it, and a new one starts from that. */
import { isGuarded } from '../agent/tool.ts';
import { type Block, type Content, type Message, plainText, userMessage } from '../run/content.ts';
import { cut, fairShare } from './cutting.ts';
import { encode } from './history.ts';
import type { ClaimedStep } from './ports.ts';

// Fewer than is usual, so that the guess errs towards summarising early.
const BYTES_A_TOKEN = 3;
const FULL_AT = 0.85;

const INSTRUCTION = encode(
  userMessage(
    'This conversation is about to be replaced by your summary of it, after the original goal. Call no tool. Write ' +
      'all that you need to carry on: what has been done and found, with exact ids, names and figures; what failed; ' +
      'and what is left to do. Give the id of any call whose result you may want to read again.',
  ),
);

/** Whether to summarise now. Only if a reply has been kept since the last time, so that a run always gets further. */
export function isFull(step: ClaimedStep, window: number): boolean {
  const { agent, counts, history } = step;
  const { counted, messages } = history;
  if (!counted) return false;
  if (counts.overflows) return true;
  // With server tools the API adds up its passes over the transcript, so its count can be many times the size.
  const tokens = messages[counted.messages]?.includes('"type":"server_tool_use"')
    ? Math.min(counted.tokens, messages.reduce((sum, message) => sum + textBytes(message), 0) / BYTES_A_TOKEN)
    : counted.tokens;
  // The count is of the request before the last reply, and that reply's tokens.
  const newBytes = messages.slice(counted.messages + 1).reduce((sum, message) => sum + textBytes(message), 0);
  return tokens + newBytes / BYTES_A_TOKEN + Math.min(agent.maxTokens, window / 10) > FULL_AT * window;
}

// An image is far fewer tokens than bytes.
function textBytes(message: Buffer): number {
  return message.includes('"source":{')
    ? message.toString().replace(/"data":"[\w+/=]{6000,}"/g, (data) => data.slice(0, 6000)).length
    : message.length;
}

/** The request for a summary. It must fit where the transcript may not, and is made smaller each time that it fails to. */
export function askForSummary(
  { agent, binding, counts, history }: ClaimedStep,
  window: number,
): { messages: Buffer[]; maxTokens: number } {
  const maxTokens = Math.min(Math.max(agent.maxTokens, 4000), Math.ceil(window / 8));
  const tokens = (0.95 * window - maxTokens) * 0.6 ** Math.max((counts.overflows ?? 0) - 1, 0);
  const room = tokens * BYTES_A_TOKEN - JSON.stringify(binding.prompt).length - INSTRUCTION.length;
  return { messages: [...digest(history.messages, room), INSTRUCTION], maxTokens };
}

/** The transcript with its longest results cut to fit. Thinking is bound to what came before it, so all of it goes. */
function digest([opening, ...rest]: Buffer[], room: number): Buffer[] {
  const messages = rest.map((bytes): Message => JSON.parse(bytes.toString()));
  for (const message of messages) message.content = message.content.flatMap(plainBlock);
  const results = messages
    .flatMap(({ content }) => content)
    .filter((block) => block.type === 'tool_result' && !block.is_error);
  const lengths = results.map((block) => plainText(block.content as Content).length);
  const contents = results.map((block) => block.content as Content);

  for (const block of results) block.content = '';
  const fixed = (opening as Buffer).length + JSON.stringify(messages).length;
  const share = fairShare(lengths, Math.max(room - fixed, 0));
  for (const [index, block] of results.entries()) block.content = cut(contents[index] as Content, share, 0);
  return [opening as Buffer, ...messages.filter(({ content }) => content.length > 0).map(encode)];
}

function plainBlock(block: Block): Block[] {
  if (block.type === 'text') return [{ type: 'text', text: block.text }];
  return block.type === 'tool_use' || block.type === 'tool_result' ? [block] : [];
}

/** What follows the goal in the new transcript. The writes come from the record, so that no summary can lose one. */
export function freshStart(summary: string, { agent, history }: ClaimedStep, window: number): Message {
  const writes = new Set(
    agent.tools.filter((tool) => isGuarded(tool) || tool.effect === 'idempotent').map(({ name }) => name),
  );
  const finished = history.calls
    .filter((call) => !call.replayed && (call.childId || (writes.has(call.tool) && !call.error)))
    .map(({ callId, tool, input }) => `- ${tool} ${shorten(JSON.stringify(input), 300)} (call ${callId})`);
  const room = (window / 10) * BYTES_A_TOKEN;
  const parts = [
    `Your summary of your work so far:\n\n${summary}`,
    list('These calls have been made, and must not be made again:', finished, room),
    list(
      'The user has also said:',
      history.followUps.map((message) => `- ${shorten(plainText(JSON.parse(message.toString()).content), room / 2)}`),
      room,
    ),
    'Carry on from here.',
  ];
  return userMessage(parts.filter(Boolean).join('\n\n'));
}

/** The latest lines that fit. */
function list(heading: string, lines: string[], room: number): string {
  let first = lines.length;
  for (let left = room; first > 0 && left >= (lines[first - 1] as string).length; first -= 1)
    left -= (lines[first - 1] as string).length;
  return lines.length === 0
    ? ''
    : [heading, ...(first > 0 ? [`- (${first} earlier ones)`] : []), ...lines.slice(first)].join('\n');
}

function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}
