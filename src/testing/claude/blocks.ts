import { hash, randomUUID } from 'node:crypto';

/** A content block of any type, with the fields that the fake reads. */
export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
  data?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  is_error?: boolean;
  content?: unknown;
  cache_control?: { type: 'ephemeral'; ttl?: '5m' | '1h' } | null;
  [field: string]: unknown;
}

/** Content as blocks: a string stands for one text block. */
export function blocksOf(content: unknown): Block[] {
  if (typeof content === 'string') return content === '' ? [] : [{ type: 'text', text: content }];
  return Array.isArray(content) ? content : [];
}

export const isThinking = ({ type }: Block): boolean => type === 'thinking' || type === 'redacted_thinking';
export const isCall = ({ type }: Block): boolean => type === 'tool_use';
export const isResult = ({ type }: Block): boolean => type === 'tool_result';
export const textOf = (blocks: Block[]): string => blocks.map(({ text }) => text ?? '').join('');

export const randomId = (prefix: string): string => `${prefix}_01${digest(randomUUID()).replace(/[-_]/g, '0')}`;

export function digest(...parts: string[]): string {
  return hash('sha256', `${parts.join('\0')}\0`, 'base64url').slice(0, 22);
}
