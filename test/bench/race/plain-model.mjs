import Anthropic from '@anthropic-ai/sdk';

/** One model call through the SDK: a JSON reply, or its stream helper if the task `streams`. */
export function modelCaller({ model, maxTokens, system, tool, streams, cached }) {
  const client = new Anthropic();
  const settings = { model, max_tokens: maxTokens, system, tools: [tool] };
  if (cached) {
    const cache_control = { type: 'ephemeral' };
    Object.assign(settings, { system: [{ type: 'text', text: system, cache_control }], cache_control });
  }
  return async (messages) => {
    const request = { ...settings, messages };
    const reply = streams ? client.messages.stream(request).finalMessage() : client.messages.create(request);
    const { content, stop_reason } = await reply;
    return { content, stop_reason };
  };
}
