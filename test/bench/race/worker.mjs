// A process that is measured. It starts one contestant, and keeps its share of the workload's runs in flight on it.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { loadContestant } from './contestants.mjs';
import { READER } from './reader.mjs';

const { name, index, workload } = JSON.parse(process.argv[2]);
process.on('disconnect', () => process.exit());

const task = {
  ...READER,
  maxSteps: Math.max(workload.steps, 10),
  streams: workload.events > 0,
  // Random, so that no store gains by compressing it.
  runTool: async () => randomBytes(Math.ceil(workload.resultBytes * 0.75)).toString('base64'),
};

const { store, start } = await loadContestant(name);
const addresses = await ask({ storeName: store });
// Each process has room for every run, so that a step goes to whichever is first to take it.
const contestant = await start({ ...addresses, task, concurrency: workload.concurrency, index });
await ask('started');

const share = { ...workload, runs: workload.runs / workload.workers, lanes: workload.concurrency / workload.workers };
const warmUp = { ...share, runs: 100, steps: 10, latencyMs: 0, lanes: Math.min(share.lanes, 20) };
await drive(`w${index}x`, warmUp, performance.now() + 4000);
await ask('warm');

const started = performance.now();
await drive(`r${index}x`, share);
process.send({ seconds: (performance.now() - started) / 1000, transcriptBytes: contestant.transcriptBytes?.() });

async function ask(message) {
  process.send(message);
  return (await once(process, 'message'))[0];
}

async function drive(prefix, { runs, steps, resultBytes, latencyMs, events, lanes }, deadline = Infinity) {
  const script = `steps ${steps} bytes ${resultBytes} wait ${latencyMs}${events ? ` events ${events}` : ''}`;
  let next = 0;
  const lane = async () => {
    while (next < runs && performance.now() < deadline) {
      const id = `${prefix}${next++}`;
      const output = await contestant.run(id, `Read the document. [run ${id} ${script}]`);
      if (!output?.endsWith(`done ${id}`)) throw new Error(`run ${id} gave ${JSON.stringify(output)}`);
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}
