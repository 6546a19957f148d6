// The agent loop as the SDK's own examples write it. Each peer passes its durable forms of `callModel` and `runTool`.
// It imports nothing, so that Temporal can bundle it into a workflow.

export async function loop(goal, callModel, runTool) {
  const messages = [{ role: 'user', content: goal }];
  for (;;) {
    const output = await step(messages, callModel, runTool);
    if (output !== undefined) return output;
  }
}

/** Appends to `messages`, and gives the output if the turn ended. */
export async function step(messages, callModel, runTool) {
  const { content, stop_reason } = await callModel(messages);
  messages.push({ role: 'assistant', content });
  if (stop_reason !== 'tool_use') return content.map((block) => block.text ?? '').join('');

  const results = [];
  for (const call of content.filter((block) => block.type === 'tool_use')) {
    results.push({ type: 'tool_result', tool_use_id: call.id, content: await runTool(call.input) });
  }
  messages.push({ role: 'user', content: results });
}
