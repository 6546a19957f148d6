// The obvious hand-rolled design: one job a step, the whole transcript in the job's data.
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { plainStep } from '../race/plain-step.mjs';

export const store = 'redis';

export async function start({ url, task, concurrency }) {
  const connect = () => new Redis(url, { maxRetriesPerRequest: null });
  const step = plainStep(task);
  const redis = connect();
  const queue = new Queue('agent', { connection: redis, defaultJobOptions: { attempts: 3, removeOnComplete: true } });
  const addStep = (id, messages) => queue.add('step', { id, messages }, { jobId: `${id}-${messages.length}` });
  const waiting = new Map();

  async function runJob({ data: { id, messages } }) {
    const output = await step(messages);
    if (output === undefined) await addStep(id, messages);
    else await redis.set(`run:${id}`, JSON.stringify(messages)); // like the others, it keeps the finished transcript
    return output;
  }
  const worker = new Worker('agent', runJob, { connection: connect(), concurrency });
  worker.on('completed', (job, output) => output && waiting.get(job.data.id)(output));
  worker.on('failed', (_job, error) => console.error(error));

  return {
    run: (id, goal) =>
      new Promise((resolve, reject) => {
        waiting.set(id, resolve);
        addStep(id, [{ role: 'user', content: goal }]).catch(reject);
      }),
  };
}
