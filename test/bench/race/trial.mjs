import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stores } from '../stores.mjs';
import { cpuMeter, familyMb, peakMb, sum } from '../usage.mjs';
import { watchChildren } from './children.mjs';

/** Measures one contestant once, with a new mock, store and worker processes. */
export async function runTrial(name, workload, limits) {
  const folder = mkdtempSync(join(tmpdir(), 'stepherd-bench-'));
  const logPath = join(folder, 'worker.log');
  const log = openSync(logPath, 'a');
  const children = watchChildren(limits);
  let store;
  try {
    const mock = children.start('mock', [], { env: {} });
    const baseUrl = await mock.hear();
    const workers = Array.from({ length: workload.workers }, (_, index) =>
      children.start('worker', [JSON.stringify({ name, index, workload })], {
        // Nothing is inherited, so that no key, proxy or setting of this shell can change what is measured.
        env: { NODE_ENV: 'production', ANTHROPIC_API_KEY: `scripted-${index}`, ANTHROPIC_BASE_URL: baseUrl },
        stdio: ['ignore', log, log, 'ipc'],
      }),
    );
    const [{ storeName }] = await Promise.all(workers.map((worker) => worker.hear()));
    if (storeName) store = await stores[storeName]();
    for (const worker of workers) await worker.ask({ url: store?.url, adminUrl: store?.adminUrl }); // starts it
    await Promise.all(workers.map((worker) => worker.ask())); // warms them up
    return await measure(workload, { mock, workers, store });
  } catch (error) {
    const tail = readFileSync(logPath, 'utf8').slice(-3000).split('\n').slice(-20).join('\n');
    throw new Error(`${(children.signal.reason ?? error).message}\n${tail}`.trim());
  } finally {
    await children.stop();
    await store?.close();
    closeSync(log);
    rmSync(folder, { recursive: true, force: true });
  }
}

async function measure({ runs, steps, concurrency }, { mock, workers, store }) {
  const before = { ...(await mock.ask()), bytes: await store?.bytes() };
  const meters = [store, ...workers].map((part) => cpuMeter(part?.pid));
  const reports = await Promise.all(workers.map((worker) => worker.ask()));
  const seconds = Math.max(...reports.map((report) => report.seconds));
  const allSteps = runs * steps;
  const [storeCpuMs, ...workersCpuMs] = meters.map((used) => used() / allSteps);
  const workerCpuMs = sum(workersCpuMs);
  const workerMb = sum(workers.map(({ pid }) => peakMb(pid)));
  const storeMb = Math.max(peakMb(store?.pid), familyMb(store?.pid));
  const after = { ...(await mock.ask()), bytes: await store?.bytes() };

  const served = after.served - before.served;
  if (served !== allSteps || after.rejected > 0) {
    throw new Error(`the mock served ${served} of ${allSteps} steps, and rejected ${after.rejected} requests`);
  }
  return {
    stepsPerSecond: allSteps / seconds,
    msPerStep: (seconds * 1000 * concurrency) / allSteps,
    cpuMs: workerCpuMs + storeCpuMs,
    workerCpuMs,
    storeCpuMs,
    mb: workerMb + storeMb,
    workerMb,
    storeMb,
    storedBytes: (after.bytes - before.bytes) / runs,
    transcriptBytes: reports[0].transcriptBytes,
    movedShare: (after.moved - before.moved) / (allSteps - runs),
    askedTwice: after.askedTwice - before.askedTwice,
  };
}
