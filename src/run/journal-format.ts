/**
 * The only code that knows how journal entries are laid out as bytes (format 1). A step sends stored messages on
 * without parsing them, so it asks its few questions about them here, where a search of the bytes answers them.
 *
 * Entries are compact JSON. Quotes inside a text are escaped, so a search that includes one cannot match a user's
 * text. It can match a tool's input that looks like a block, so a `may…` function can say yes wrongly, but never no.
 */
import { stringify } from '../base/json.ts';
import type { Message } from './content.ts';
import type { Note } from './journal.ts';

type EntryKind = Message['role'] | Note['type'];

// A message begins with `{"role":"` and a note with `{"type":"`, which are equally long.
const KIND_OFFSET = '{"role":"'.length;
// These close a message's last block, its content and itself.
const MESSAGE_END = '}]}';
const LONG_BASE64 = /"data":"[\w+/=]{6000,}"/g;
const COUNTED_BASE64_CHARS = 6000;

export function encode(entry: object): Buffer {
  return Buffer.from(stringify(entry));
}

/** A journal's first entry. The goal is JSON already, and may be too large to write out a second time. */
export function goalEntry(goalJson: string): string {
  return `{"type":"goal","at":${Date.now()},"goal":${goalJson}}`;
}

export function entryKind(entry: Buffer): EntryKind {
  return entry.toString('latin1', KIND_OFFSET, entry.indexOf('"', KIND_OFFSET)) as EntryKind;
}

export const mayNameContainer = (note: Buffer): boolean => note.includes('"container":{');
export const mayHoldMedia = (message: Buffer): boolean => message.includes('"source":{');
export const mayHoldPdf = (message: Buffer): boolean => message.includes('"application/pdf"');
export const mayHoldServerCalls = (message?: Buffer): boolean => message?.includes('"type":"server_tool_use"') ?? false;
export const mayHoldServerResults = (message?: Buffer): boolean => message?.includes('_tool_result"') ?? false;

/** A message's length, counting only the start of each image or PDF, since those have far fewer tokens than bytes. */
export function lengthAsText(message: Buffer): number {
  if (!mayHoldMedia(message)) return message.length;
  return message.toString().replace(LONG_BASE64, (data) => data.slice(0, COUNTED_BASE64_CHARS)).length;
}

/** The pieces of a message whose last block has these fields added. The message's bytes are not copied. */
export function withLastBlockFields(message: Buffer, fields: object): Buffer[] {
  const added = `,${JSON.stringify(fields).slice(1, -1)}${MESSAGE_END}`;
  return [message.subarray(0, -MESSAGE_END.length), Buffer.from(added)];
}
