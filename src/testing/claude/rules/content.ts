import { z } from 'zod';
import { Rejection } from '../api-error.ts';
import { type Block, blocksOf, isResult, isThinking } from '../blocks.ts';
import { cacheMarker, conform, content, extraInput, jsonObject, type PromptBody } from '../request.ts';
import type { Sent } from '../sent.ts';

type Place = 'system' | 'user' | 'assistant' | 'result';

const any = z.unknown().optional();
const text = z.string().nullish();
const id = z.string().regex(/^[a-zA-Z0-9_-]+$/, "tool_use ids must be unique and match pattern '^[a-zA-Z0-9_-]+$'");
const base64 = (...mediaTypes: [string, ...string[]]) =>
  z.strictObject({ type: z.literal('base64'), media_type: z.enum(mediaTypes), data: z.base64().min(1) });
const linked = [
  z.strictObject({ type: z.literal('url'), url: z.string() }),
  z.strictObject({ type: z.literal('file'), file_id: z.string() }),
] as const;
const image = z.discriminatedUnion('type', [base64('image/jpeg', 'image/png', 'image/gif', 'image/webp'), ...linked]);
const document = z.discriminatedUnion('type', [
  base64('application/pdf'),
  z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: z.string() }),
  z.strictObject({ type: z.literal('content'), content }),
  ...linked,
]);
const call = { id, name: z.string().min(1), input: jsonObject, caller: any, toolset_name: text };

const kind = (places: Place[], shape: z.ZodRawShape) => ({
  places,
  schema: z.object({ type: z.string(), cache_control: cacheMarker, ...shape }),
});
const serverResult = kind(['assistant'], { tool_use_id: id, content: z.unknown(), caller: any });

const BLOCKS = new Map(
  Object.entries({
    text: kind(['system', 'user', 'assistant', 'result'], { text: z.string(), citations: any }),
    image: kind(['user', 'result'], { source: image, transformations: any }),
    document: kind(['user', 'result'], { source: document, title: text, context: text, citations: any }),
    search_result: kind(['user', 'result'], { source: z.string(), title: z.string(), content, citations: any }),
    container_upload: kind(['user', 'assistant'], { file_id: z.string() }),
    tool_reference: kind(['result'], { tool_name: z.string() }),
    thinking: kind(['assistant'], { thinking: z.string(), signature: z.string() }),
    redacted_thinking: kind(['assistant'], { data: z.string() }),
    tool_use: kind(['assistant'], call),
    tool_result: kind(['user'], {
      tool_use_id: id,
      content: content.optional(),
      is_error: z.boolean().optional(),
      toolset_name: text,
    }),
    server_tool_use: kind(['assistant'], call),
    web_search_tool_result: serverResult,
    web_fetch_tool_result: serverResult,
    code_execution_tool_result: serverResult,
    bash_code_execution_tool_result: serverResult,
    text_editor_code_execution_tool_result: serverResult,
    tool_search_tool_result: serverResult,
  }),
);

/** The rules that concern one message or one block. */
export function checkContent({ system, messages }: PromptBody, sent: Sent): void {
  checkBlocks(system, 'system', 'system', sent);
  for (const [m, { role, content }] of messages.entries()) {
    if (content.length === 0 && !(role === 'assistant' && m === messages.length - 1)) {
      throw new Rejection(
        `messages.${m}: all messages must have non-empty content except for the optional final assistant message`,
      );
    }
    checkBlocks(content, role, `messages.${m}.content`, sent);
  }
}

function checkBlocks(content: unknown, place: Place, at: string, sent: Sent): void {
  for (const [i, block] of blocksOf(content).entries()) {
    const path = `${at}.${i}`;
    checkShape(block, place, path, sent);
    if (block.cache_control && (place === 'result' || isThinking(block) || block.text === '')) {
      throw new Rejection(`${path}: cache_control cannot be set on thinking, on empty text or inside a tool_result`);
    }
    if (block.type === 'text') checkText(block, place, path);
    if (isResult(block)) checkResult(block, path, sent);
  }
}

function checkShape(block: Block, place: Place, path: string, sent: Sent): void {
  const known = BLOCKS.get(block.type);
  const sentFields = place === 'assistant' ? sent.blockFields.get(block.type) : undefined;
  if (!known) {
    if (sentFields) return;
    throw new Rejection(`${path}: Input tag '${block.type}' found using 'type' does not match any expected tag`);
  }
  if (!known.places.includes(place)) {
    throw new Rejection(`${path}: \`${block.type}\` blocks are not permitted in ${place} content`);
  }
  conform(known.schema, block, path);
  const extra = Object.keys(block).find((key) => !Object.hasOwn(known.schema.shape, key) && !sentFields?.has(key));
  if (extra !== undefined) throw extraInput(`${path}.${block.type}.${extra}`);
}

function checkText({ text, citations }: Block, place: Place, path: string): void {
  if (!text) throw new Rejection(`${path}: text content blocks must be non-empty`);
  if (!/\S/.test(text)) throw new Rejection(`${path}: text content blocks must contain non-whitespace text`);
  if (citations && place !== 'assistant') {
    throw new Rejection(`${path}: \`citations\` are only permitted on assistant text`);
  }
}

function checkResult({ content, is_error }: Block, path: string, sent: Sent): void {
  const blocks = blocksOf(content);
  if (is_error && (blocks.length === 0 || blocks.some(({ type }) => type !== 'text'))) {
    throw new Rejection(`${path}.tool_result: content must be non-empty and only text if \`is_error\` is true`);
  }
  if (Array.isArray(content)) checkBlocks(content, 'result', `${path}.content`, sent);
}
