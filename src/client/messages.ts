import { z } from 'zod';
import { check, StepherdError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { runIdSchema } from '../run/names.ts';
import { sendMessage } from '../store/runs/decisions.ts';
import type { Store } from '../store/store.ts';
import { checkId, childHasEnded, noSuchRun } from './lookup.ts';
import { serialise } from './serialise.ts';

export interface SendOptions {
  /** Sending the same text under the same id again does nothing, so retries are safe. Default: each is a new message. */
  messageId?: string;
}

export const textSchema = z.string().regex(/\S/, 'it is empty');
export const sendSchema = z.strictObject({ messageId: runIdSchema.optional() });

export async function send(store: Store, id: string, text: string, options: SendOptions): Promise<void> {
  serialise('text', check(textSchema, text, 'The message'), LIMITS.goalBytes);
  const { messageId } = check(sendSchema, options, 'An option');

  const refusal = await sendMessage(store, checkId(id), text, messageId);
  if (refusal === 'child') throw childHasEnded(id);
  if (refusal === 'deleting') throw noSuchRun(id);
  if (refusal === 'conflict') {
    const message = `The run ${JSON.stringify(id)} has had another text under the messageId ${JSON.stringify(messageId)}: use a new one.`;
    throw new StepherdError('conflict', message, { fields: ['messageId'] });
  }
}
