import { type Block, blocksOf, isCall, isThinking, randomId } from './blocks.ts';
import type { InputUsage } from './cache.ts';
import type { Model } from './models.ts';
import { isServerResult, usageThrough, writtenTokens } from './passes.ts';
import type { Prompt } from './prompt.ts';
import type { RequestBody } from './request.ts';
import { signThinking } from './signatures.ts';
import { BYTES_PER_TOKEN } from './tokens.ts';
import type { MessageTurn, TurnOf } from './turns.ts';

export type Usage = InputUsage & { output_tokens: number; server_tool_use?: { web_search_requests?: number } };

export interface Message {
  content: Block[];
  stop_reason: string | null;
  usage?: Usage;
  [field: string]: unknown;
}

export interface Reply {
  message: Message;
  /** The input so far of a last call that `max_tokens` cut. Only a stream shows it. */
  cutInput?: string;
  /** For a reply with results of server tools: the usage once so many of its blocks have been sent. */
  usageAfter?(blocks: number): Usage;
}

export interface Asked {
  body: RequestBody;
  prompt: Prompt;
  model: Model;
}

/** Turns a scripted turn into the Message that answers this request. */
export function composeReply(turn: MessageTurn, asked: Asked, input: InputUsage): Reply {
  if (turn.kind === 'replay') return { message: turn.message as Message };

  const whole = fillIn(turn, asked);
  const { max_tokens } = asked.body;
  const cut = writtenTokens(whole) > max_tokens ? cutAt(whole, max_tokens) : undefined;
  const stopReason = cut ? 'max_tokens' : scriptedStopReason(turn);
  const content = cut?.content ?? whole;
  const usageAfter = (blocks: number): Usage => usageThrough(content.slice(0, blocks), input);
  const message = {
    model: asked.model.id,
    id: randomId('msg'),
    type: 'message',
    role: 'assistant',
    content,
    stop_reason: stopReason,
    stop_sequence: stopReason === 'stop_sequence' ? (asked.body.stop_sequences?.[0] ?? null) : null,
    stop_details: cut ? null : (turn.stopDetails ?? null),
    usage: {
      ...usageAfter(content.length),
      ...(cut && { output_tokens: max_tokens }),
      service_tier: 'standard',
      ...turn.usage,
    },
  };
  return { message, cutInput: cut?.cutInput, usageAfter: content.some(isServerResult) ? usageAfter : undefined };
}

export function scriptedContent(turn: MessageTurn): Block[] {
  return blocksOf(turn.kind === 'replay' ? turn.message.content : turn.content);
}

export function scriptedStopReason(turn: MessageTurn): string | null {
  if (turn.kind === 'replay') return turn.message.stop_reason;
  return turn.stopReason ?? (scriptedContent(turn).some(isCall) ? 'tool_use' : 'end_turn');
}

/** Adds what a script may leave out: ids, the thinking block and signatures. */
function fillIn(turn: TurnOf<'reply'>, { body, prompt, model }: Asked): Block[] {
  const content = scriptedContent(turn).map((block) => {
    if (block.type === 'server_tool_use') return { ...block, id: block.id ?? randomId('srvtoolu') };
    if (!isCall(block)) return block;
    const { id = randomId('toolu'), input = {}, caller = { type: 'direct' } } = block;
    return { ...block, id, input, caller };
  });
  const thinks = turn.thinking ?? (body.thinking ? body.thinking.type !== 'disabled' : model.thinksByDefault);
  if (thinks && !content.some(isThinking)) content.unshift({ type: 'thinking' });
  return signThinking(content, prompt, model);
}

function cutAt(whole: Block[], maxTokens: number): { content: Block[]; cutInput?: string } {
  const content: Block[] = [];
  let left = maxTokens;
  for (const block of whole) {
    if (left === 0) break;
    const tokens = writtenTokens([block]);
    if (tokens > left) {
      if (isCall(block)) {
        const cutInput = firstTokens(JSON.stringify(block.input).slice(0, -1), left);
        return { content: [...content, { ...block, input: {} }], cutInput };
      }
      if (block.type === 'text') content.push({ ...block, text: firstTokens(block.text ?? '', left) });
      break;
    }
    content.push(block);
    left -= tokens;
  }
  return { content };
}

function firstTokens(text: string, tokens: number): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(tokens * BYTES_PER_TOKEN));
  return text.slice(0, read);
}
