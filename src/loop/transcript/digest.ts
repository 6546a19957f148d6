import { type Block, type Content, isToolUse, type Message, plainText, userMessage } from '../../run/content.ts';
import { encode } from '../../run/journal-format.ts';
import { cut, shorten } from './cutting.ts';

// Cut any shorter, a block would say little more than that it was cut.
const LEAST_CHARS = 300;
const LEFT_OUT = userMessage('[Some steps that came here are left out, for lack of room.]');

/**
 * A transcript made to fit the bytes that `roomFor` allows its steps, given how many they have. The longest blocks
 * are cut first, and then the oldest steps go. The goal and any earlier summary stay whole.
 */
export function digest(transcript: Buffer[], roomFor: (bytes: number) => number): Buffer[] {
  const [opening, ...rest] = transcript as [Buffer, ...Buffer[]];
  const [earlier, ...steps] = splitAtReplies(rest.map(plainMessage)) as [Message[], ...Message[][]];
  const room = roomFor(sum(steps.map(bytesOf)));
  const latest = latestThatFit(cutLongest(steps, room), room);
  const messages = [...earlier, ...(latest.length < steps.length ? [LEFT_OUT] : []), ...latest.flat()];
  return [opening, ...messages.filter(({ content }) => content.length > 0).map(encode)];
}

/** Thinking is bound to all that came before it, and an open server call would be run, so neither can stay. */
function plainMessage(bytes: Buffer): Message {
  const { role, content }: Message = JSON.parse(bytes.toString());
  const blocks = content.flatMap((block): Block[] => {
    if (block.type === 'thinking' || block.type === 'redacted_thinking') return [];
    if (isToolUse(block)) return [block];
    if (block.type === 'tool_result') return [{ ...block, content: cut(block.content as Content, Infinity, 0) }];
    return [{ type: 'text', text: block.type === 'text' ? block.text : JSON.stringify(block, readable) }];
  });
  return { role, content: [...blocks.filter((block) => !isToolUse(block)), ...blocks.filter(isToolUse)] };
}

function readable(key: string, value: unknown): unknown {
  return key.startsWith('encrypted_') || (value as Block | null)?.type === 'base64' ? undefined : value;
}

/** What comes before the first reply, then each reply with what answers it. */
function splitAtReplies(messages: Message[]): Message[][] {
  const groups: Message[][] = [[]];
  for (const message of messages) {
    if (message.role === 'assistant') groups.push([]);
    groups.at(-1)?.push(message);
  }
  return groups;
}

/** Tries shorter and shorter cuts, since a character may be anything from one byte to six. */
function cutLongest(steps: Message[][], room: number): Message[][] {
  const blocks = steps.flat().flatMap(({ content }) => content);
  let mostChars = blocks.reduce((longest, block) => Math.max(longest, wordsOf(block).length), 0);
  let shortened = steps;
  while (mostChars > LEAST_CHARS && sum(shortened.map(bytesOf)) > room) {
    mostChars = Math.max(Math.floor(0.8 * mostChars), LEAST_CHARS);
    shortened = steps.map((step) =>
      step.map(({ role, content }) => ({ role, content: content.map((block) => cutBlock(block, mostChars)) })),
    );
  }
  return shortened;
}

function wordsOf(block: Block): string {
  if (isToolUse(block)) return JSON.stringify(block.input);
  return plainText(block.type === 'tool_result' ? (block.content as Content) : [block]);
}

function cutBlock(block: Block, mostChars: number): Block {
  const words = wordsOf(block);
  if (words.length <= mostChars) return block;
  if (block.type === 'tool_result') return { ...block, content: cut(block.content as Content, mostChars) };
  const start = shorten(words, mostChars);
  return isToolUse(block) ? { ...block, input: { cut: start } } : { ...block, text: start };
}

/** The latest steps that fit the room. The last step is kept even if it does not. */
function latestThatFit(steps: Message[][], room: number): Message[][] {
  let bytes = sum(steps.map(bytesOf));
  let first = 0;
  for (; bytes > room && first < steps.length - 1; first += 1) bytes -= bytesOf(steps[first] as Message[]);
  return steps.slice(first);
}

const bytesOf = (messages: Message[]): number => Buffer.byteLength(JSON.stringify(messages));
const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
