// The process that is measured. It loads one file of contestants/ and keeps `concurrency` runs in flight on it.
// A contestant exports `store` (a name in stores.mjs, if it needs one) and `start({ url, task, concurrency })`, which
// starts its worker in this process and returns `{ run(id, goal) }`. That gives the text of the run's last reply.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';

const [name, settings] = process.argv.slice(2);
const workload = JSON.parse(settings);
process.on('disconnect', () => process.exit());

const task = {
  model: 'claude-opus-5-6',
  maxTokens: 4096,
  maxSteps: Math.max(workload.steps, 10),
  system: 'You read a document one page at a time, then say that you are done.',
  tool: {
    name: 'read_page',
    description: 'Returns one page of the document.',
    input_schema: { type: 'object', properties: { page: { type: 'integer' } }, required: ['page'] },
  },
  // Random, so that no store gains by compressing it.
  runTool: async () => randomBytes(Math.ceil(workload.resultBytes * 0.75)).toString('base64'),
};

const { store, start } = await import(`../contestants/${name}.mjs`);
const { url } = await ask({ storeName: store });
const contestant = await start({ url, task, concurrency: workload.concurrency });

const warmUp = { ...workload, runs: 100, steps: 10, latencyMs: 0, concurrency: Math.min(workload.concurrency, 20) };
await drive('w', warmUp, performance.now() + 4000);
await ask('warm');

const started = performance.now();
await drive('r', workload);
process.send({ seconds: (performance.now() - started) / 1000, transcriptBytes: contestant.transcriptBytes?.() });

async function ask(message) {
  process.send(message);
  return (await once(process, 'message'))[0];
}

async function drive(prefix, { runs, steps, resultBytes, latencyMs, concurrency }, deadline = Infinity) {
  let next = 0;
  const lane = async () => {
    while (next < runs && performance.now() < deadline) {
      const id = `${prefix}${next++}`;
      const goal = `Read the document. [run ${id} steps ${steps} bytes ${resultBytes} wait ${latencyMs}]`;
      const output = await contestant.run(id, goal);
      if (output !== `done ${id}`) throw new Error(`run ${id} gave ${JSON.stringify(output)}`);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, lane));
}
