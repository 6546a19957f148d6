/** The agent that every contestant runs. With a `runTool`, it is a task. */
export const READER = {
  model: 'claude-opus-5-6',
  maxTokens: 4096,
  system: 'You read a document one page at a time, then say that you are done.',
  tool: {
    name: 'read_page',
    description: 'Returns one page of the document.',
    input_schema: { type: 'object', properties: { page: { type: 'integer' } }, required: ['page'] },
  },
};
