import { z } from 'zod';
import type { Json, JsonObject } from '../base/json.ts';

/** A content block. Its other fields, known or not, are kept as they came. */
export interface Block {
  type: string;
  [field: string]: unknown;
}

export interface ToolUse extends Block {
  type: 'tool_use';
  id: string;
  name: string;
  input: JsonObject;
}

export interface Message {
  role: 'user' | 'assistant';
  content: Block[];
}

/** What the model is shown for a goal or a result. */
export type Content = string | Block[];

const LARGEST_IMAGE_CHARS = 5 * 1024 * 1024;
const words = z.string().regex(/\S/);
const base64 = z.string().regex(/^[A-Za-z0-9+/]+={0,2}$/);
const linked = z.strictObject({ type: z.literal('url'), url: z.url({ protocol: /^https$/ }) });

// How a file of each type begins, in base64. The API refuses bytes that are not what they are said to be.
const OPENINGS: Record<string, string> = {
  'image/jpeg': '/9j/',
  'image/png': 'iVBORw0KGg',
  'image/gif': 'R0lGOD',
  'image/webp': 'UklGR',
  'application/pdf': 'JVBER',
};
const encoded = (kind: string, data: z.ZodString) =>
  z
    .strictObject({ type: z.literal('base64'), media_type: z.string().startsWith(kind), data })
    .refine(({ media_type, data }) => data.startsWith(OPENINGS[media_type] ?? '?'));

const image = encoded('image/', base64.max(LARGEST_IMAGE_CHARS));
const textSource = z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: words });

// Strict, because one block that the API refuses would fail every later request of the run.
const sendable = z
  .array(
    z.discriminatedUnion('type', [
      z.strictObject({ type: z.literal('text'), text: words }),
      z.strictObject({ type: z.literal('image'), source: z.union([image, linked]) }),
      z.strictObject({
        type: z.literal('document'),
        source: z.union([encoded('application/pdf', base64), textSource, linked]),
        title: words.max(500).optional(),
        context: words.optional(),
      }),
    ]),
  )
  .min(1);

/** Valid blocks are sent as content, text as it is, and other JSON as text. */
export function toContent(value: Json): Content {
  if (typeof value === 'string') return value;
  const looksLikeBlocks = Array.isArray(value) && typeof (value[0] as JsonObject | null)?.type === 'string';
  return looksLikeBlocks && sendable.safeParse(value).success ? (value as Block[]) : JSON.stringify(value);
}

export function userMessage(content: Content): Message {
  return { role: 'user', content: typeof content === 'string' ? [{ type: 'text', text: content }] : content };
}

export function isToolUse(block: Block): block is ToolUse {
  return block.type === 'tool_use';
}

export function textsOf(blocks: Block[]): string[] {
  return blocks
    .filter(({ type, text }) => type === 'text' && typeof text === 'string')
    .map(({ text }) => text as string);
}

/** All the text of a result, that of its plain-text documents included. */
export function plainText(content: Content): string {
  return typeof content === 'string' ? content : content.map(textIn).join('');
}

export function textIn(block: Block): string {
  const source = block.source as { type: string; data: string } | undefined;
  return source?.type === 'text' ? source.data : ((block.text as string | undefined) ?? '');
}
