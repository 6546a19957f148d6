import Anthropic from '@anthropic-ai/sdk';
import { onTestFinished } from 'vitest';
import { startFakeClaude } from '../../src/testing/index.ts';

export const lookup = { name: 'lookup', input_schema: { type: 'object' } };
export const user = (content) => ({ role: 'user', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const text = (text, more = {}) => ({ type: 'text', text, ...more });
export const textOf = (message) => message.content.map((block) => block.text ?? '').join('');
export const callsOf = (message) => message.content.filter((block) => block.type === 'tool_use');

/** The history with a reply and a result for each of its calls. */
export const answered = (messages, message, content = 'ok') => [
  ...messages,
  assistant(message.content),
  user(callsOf(message).map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content }))),
];

/** A fake and the real SDK, for the length of one test. */
export async function start(script = [], options = {}) {
  const claude = await startFakeClaude({ script, ...options });
  onTestFinished(() => claude.close());
  const sdk = new Anthropic({ baseURL: claude.url, apiKey: 'test', maxRetries: 0, timeout: 60_000 });
  const params = (more) => ({ model: 'claude-opus-5-6', max_tokens: 1000, messages: [user('Hi')], ...more });
  return {
    claude,
    sdk,
    params,
    ask: (more = {}) => sdk.messages.create(params(more)),
    stream: (more = {}) => sdk.messages.stream(params(more)).finalMessage(),
  };
}
