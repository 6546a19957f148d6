// One worker process of the campaign. It loads its code, and then does as world/workers.ts asks.
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import { startWorker } from 'stepherd';
import { agentsOf } from './agents.mjs';
import { Ledger } from './ledger.mjs';
import { tapRedis } from './tap.mjs';

const { folder, fence, options } = JSON.parse(process.argv[2]);
const ledger = new Ledger(folder);
const setTrap = tapRedis({ fence });
const underWay = watchJobs();

/** Each answers first, since it may not be able to afterwards. */
const TRAPS = {
  kill() {
    ledger.write({ event: 'dying' });
    process.kill(process.pid, 'SIGKILL');
  },
  freeze: () => process.kill(process.pid, 'SIGSTOP'),
  /** Redis gets the command and answers, and the answer is thrown away with the connection. */
  cut: (socket) => socket.removeAllListeners('data').once('data', () => setTimeout(() => socket.destroy(), 20)),
};

process.on('message', async ({ id, start, leave, trap }) => {
  const answer = (value) => process.send({ id, answer: value });
  if (trap) {
    const spring = ({ socket, ...step }) => {
      answer(step);
      TRAPS[trap.action](socket);
    };
    return setTrap({ ...trap, spring });
  }
  if (leave) await Promise.allSettled([...underWay].filter(({ run }) => run === leave).map(({ work }) => work));
  else await work(start);
  answer();
});
process.on('disconnect', () => process.exit(1));
process.send('loaded');

async function work(version) {
  const agents = agentsOf(version, { ledger, folder, lockMs: options.lockMs });
  try {
    const worker = await startWorker({ agents, ...options });
    process.on('SIGTERM', () => worker.close({ graceMs: 200 }).then(() => process.exit(0)));
  } catch (error) {
    // A worker does not start without Redis, and its supervisor tries again.
    if (error.code !== 'unavailable') throw error;
    await sleep(200);
    await work(version);
  }
}

function watchJobs() {
  const jobs = new Set();
  const { callProcessJob } = Worker.prototype;
  Worker.prototype.callProcessJob = function (job, ...rest) {
    const entry = { run: job.data.run, work: callProcessJob.call(this, job, ...rest) };
    jobs.add(entry);
    return entry.work.finally(() => jobs.delete(entry));
  };
  return jobs;
}
