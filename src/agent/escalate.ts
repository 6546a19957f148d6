import { z } from 'zod';
import { defineTool } from './tool.ts';

const text = z.string().regex(/\S/, 'say something');

/** The built-in tool that `escalate: true` adds. */
export const ESCALATE = defineTool({
  name: 'escalate',
  description:
    'Hands this case to a person, and ends your work on it. Use it when the evidence is incomplete, or the ' +
    'request is beyond your tools or authority, rather than guess.',
  input: z.object({
    reason: text.describe('Why a person is needed.'),
    unresolved: text.describe('What has been done, and what is left for them to do.'),
  }),
  effect: 'read',
  ends: true,
  execute: (texts) => texts,
  toModel: () => 'The case has been handed to a person.',
});
