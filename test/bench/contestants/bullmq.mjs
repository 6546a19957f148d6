// The obvious hand-rolled design: one job a step, first in first out, the whole transcript in the job's data.
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { step } from '../race/plain-loop.mjs';
import { modelCaller } from '../race/plain-model.mjs';

export const store = 'redis';

export async function start({ url, task, concurrency, index }) {
  const connect = () => new Redis(url, { maxRetriesPerRequest: null });
  const callModel = modelCaller(task);
  const redis = connect();
  const queue = new Queue('agent', { connection: redis, defaultJobOptions: { attempts: 3, removeOnComplete: true } });
  const addStep = (run) => queue.add('step', run, { jobId: `${run.id}-${run.messages.length}` });

  async function runJob({ data: run }) {
    const output = await step(run.messages, callModel, task.runTool);
    if (output === undefined) await addStep(run);
    else await redis.set(`run:${run.id}`, JSON.stringify(run.messages)); // like the others, it keeps the transcript
    return output;
  }
  const worker = new Worker('agent', runJob, { connection: connect(), concurrency });
  worker.on('failed', (_job, error) => console.error(error));

  // A run's end goes through Redis only if another process is waiting for it.
  const waiting = new Map();
  const end = ([id, output]) => waiting.get(id)(output);
  const subscriber = connect().on('message', (_channel, text) => end(JSON.parse(text)));
  await subscriber.subscribe(`ended:${index}`);
  worker.on('completed', ({ data: { id, producer } }, output) => {
    if (!output) return;
    if (producer === index) end([id, output]);
    else redis.publish(`ended:${producer}`, JSON.stringify([id, output]));
  });

  return {
    run: (id, goal) =>
      new Promise((resolve, reject) => {
        waiting.set(id, resolve);
        addStep({ id, producer: index, messages: [{ role: 'user', content: goal }] }).catch(reject);
      }),
  };
}
