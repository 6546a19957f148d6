import Anthropic from '@anthropic-ai/sdk';

/** One step as the SDK's own examples write it. It appends to `messages`, and gives the output if the turn ended. */
export function plainStep({ model, maxTokens, system, tool, runTool }) {
  const client = new Anthropic();
  return async (messages) => {
    const request = { model, max_tokens: maxTokens, system, tools: [tool], messages };
    const { content, stop_reason } = await client.messages.create(request);
    messages.push({ role: 'assistant', content });
    if (stop_reason !== 'tool_use') return content.map((block) => block.text ?? '').join('');

    const results = [];
    for (const call of content.filter((block) => block.type === 'tool_use')) {
      results.push({ type: 'tool_result', tool_use_id: call.id, content: await runTool(call.input) });
    }
    messages.push({ role: 'user', content: results });
  };
}
