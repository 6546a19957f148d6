import type { Question } from '../loop/model.ts';
import { userMessage } from '../run/content.ts';
import { encode } from '../run/journal-format.ts';

/** The smallest real request. Counting tokens would be free, but may not notice that the credit has run out. */
export function probeOf(model: string): Question {
  return { model, prompt: { version: '', tools: [] }, messages: [encode(userMessage('.'))], maxTokens: 1 };
}
