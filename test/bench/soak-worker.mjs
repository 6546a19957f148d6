// The worker that `soak` measures. It answers each message with its memory after a full collection.
import { randomBytes } from 'node:crypto';
import { defineAgent, defineTool, startWorker } from 'stepherd';
import { z } from 'zod';

const { resultBytes, ...options } = JSON.parse(process.argv[2]);
const readPage = defineTool({
  name: 'read_page',
  description: 'Returns one page of the document.',
  input: z.object({ page: z.int() }),
  // A write, so that the ledger is soaked too.
  effect: 'keyed',
  execute: () => randomBytes(resultBytes / 2).toString('hex'),
});
await startWorker({
  agents: [defineAgent({ name: 'reader', model: 'claude-opus-5-6', tools: [readPage] })],
  ...options,
});

process.on('disconnect', () => process.exit());
process.on('message', () => {
  globalThis.gc();
  globalThis.gc(); // buffers that the first one freed are counted until the next
  process.send(process.memoryUsage());
});
process.send('ready');
