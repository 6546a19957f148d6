/**
 * A reply can end before a server tool has answered: when it pauses, or calls one of our tools too. The result then
 * opens the next reply, and until it has, the API accepts nothing from the user but tool results.
 */
import type { Block, Message } from '../../run/content.ts';

/** The server calls that are still open after these blocks. */
export function openServerCalls(blocks: Block[]): Block[] {
  return blocks.filter(
    ({ type, id }) => type === 'server_tool_use' && !blocks.some((block) => block.tool_use_id === id),
  );
}

/** Answers them as the API does when a tool is down. Taking them out would change what thinking is bound to. */
export function closeServerCalls(calls: Block[]): Message {
  const content = calls.map(({ id, name }) => ({
    type: `${name}_tool_result`,
    tool_use_id: id,
    content: { type: `${name}_tool_result_error`, error_code: 'unavailable' },
  }));
  return { role: 'assistant', content };
}
