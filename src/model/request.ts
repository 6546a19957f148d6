import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { Prompt } from '../agent/agent.ts';
import { stringify } from '../base/json.ts';
import type { Question } from '../loop/model.ts';
import { userMessage } from '../run/content.ts';
import { encode, withLastBlockFields } from '../run/journal-format.ts';

const CACHED = { cache_control: { type: 'ephemeral' } };
// The API refuses a container that has expired, and without one it makes a new one.
const CONTAINER_MARGIN_MS = 10_000;
const COMMA = Buffer.from(',');
const END = Buffer.from(']}');

/** Joins a request from stored bytes, so that the transcript is sent exactly as it was, and is never serialised again. */
export function requestBody(
  { prompt, model, effort, messages, maxTokens, container, noCalls, lastTurn }: Question,
  { inBatch = false } = {},
): Buffer {
  const hasTools = prompt.tools.length > 0;
  const format =
    prompt.format && !lastTurn ? { type: 'json_schema', schema: transformJSONSchema(prompt.format) } : undefined;
  const settings = stringify({
    model,
    max_tokens: maxTokens,
    container:
      container && Date.parse(container.expires_at) > Date.now() + CONTAINER_MARGIN_MS ? container.id : undefined,
    stream: inBatch ? undefined : true,
    output_config: (effort || format) && { effort, format },
    // Taking the tools away would break the signatures of earlier thinking.
    tool_choice: noCalls && hasTools ? { type: 'none' } : undefined,
  });

  const parts = [Buffer.from(settings.slice(0, -1)), promptBytes(prompt)];
  for (const message of messages) parts.push(message, COMMA);
  parts.pop();

  // Only an agent with tools will read its transcript again. The marker goes on the last block, because not every
  // platform takes the top-level one. Between two batches the entry would expire, having been paid for.
  if (hasTools && !lastTurn && !inBatch) parts.push(...withLastBlockFields(parts.pop() as Buffer, CACHED));
  parts.push(END);
  return Buffer.concat(parts);
}

const serialised = new WeakMap<Prompt, Buffer>();

/** The prefix that an agent's runs share, with a cache marker at its end. */
export function promptBytes(prompt: Prompt): Buffer {
  let bytes = serialised.get(prompt);
  if (bytes) return bytes;
  const { system, tools } = prompt;
  const marked = system
    ? tools
    : tools.map((tool, index) => (index === tools.length - 1 ? { ...tool, ...CACHED } : tool));
  const fields = stringify({
    system: system && [{ type: 'text', text: system, ...CACHED }],
    tools: tools.length > 0 ? marked : undefined,
    messages: [],
  });
  bytes = Buffer.from(`,${fields.slice(1, -2)}`);
  serialised.set(prompt, bytes);
  return bytes;
}

/** The smallest real request. Counting tokens would be free, but may not notice that the credit has run out. */
export function probeOf(model: string): Question {
  return { model, prompt: { version: '', tools: [] }, messages: [encode(userMessage('.'))], maxTokens: 1 };
}
