import { z } from 'zod';
import { wholeText } from '../run/journal.ts';
import { defineTool } from './tool.ts';
import { ToolError } from './tool-error.ts';

const PAGE_CHARS = 20_000;

/** The built-in tool of every agent that has tools. It shows what `toModel` gave, and never more. */
export const READ_RESULT = defineTool({
  name: 'read_result',
  description: 'Reads a page of an earlier tool result that was cut or summarised.',
  input: z.object({
    callId: z.string().describe('The id of that tool call'),
    offset: z.int().nonnegative().default(0),
  }),
  effect: 'read',
  execute({ callId, offset }, { calls }) {
    const call = calls.find((earlier) => earlier.callId === callId);
    const text = call && wholeText(call);
    if (!text)
      throw new ToolError('no_such_result', 'No earlier step has a result with that id.', { fields: ['callId'] });
    if (offset >= text.length)
      throw new ToolError('past_the_end', `The result has ${text.length} characters.`, { fields: ['offset'] });

    const splitsPair = (text.codePointAt(offset + PAGE_CHARS - 1) ?? 0) > 0xffff;
    const end = Math.min(offset + PAGE_CHARS + (splitsPair ? 1 : 0), text.length);
    const rest = end < text.length ? `Go on from offset ${end} of ${text.length}.` : 'That is the end.';
    return `${text.slice(offset, end)}\n[${rest}]`;
  },
});
