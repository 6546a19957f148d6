import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stores } from '../stores.mjs';
import { cpuMeter, peakMb } from '../usage.mjs';

/** Measures one contestant once, with a new mock, store and worker process. */
export async function runTrial(contestant, workload, limits) {
  const folder = mkdtempSync(join(tmpdir(), 'stepherd-bench-'));
  const logPath = join(folder, 'worker.log');
  const log = openSync(logPath, 'a');
  const children = watchChildren(limits);
  let store;
  try {
    const mock = children.start('mock', [], { env: {} });
    // Nothing is inherited, so that no key, proxy or setting of this shell can change what is measured.
    const env = { NODE_ENV: 'production', ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: await mock.hear() };
    const worker = children.start('worker', [contestant, JSON.stringify(workload)], {
      env,
      stdio: ['ignore', log, log, 'ipc'],
    });
    const { storeName } = await worker.hear();
    if (storeName) store = await stores[storeName]();
    await worker.ask({ url: store?.url }); // answers when it has warmed up
    return await measure(workload, { mock, worker, store });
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

async function measure({ runs, steps, concurrency }, { mock, worker, store }) {
  const before = { ...(await mock.ask()), bytes: await store?.bytes() };
  const meters = [worker.pid, store?.pid].map(cpuMeter);
  const { seconds, transcriptBytes } = await worker.ask();
  const allSteps = runs * steps;
  const [workerCpuMs, storeCpuMs] = meters.map((used) => used() / allSteps);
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
    workerMb: peakMb(worker.pid),
    storeMb: peakMb(store?.pid),
    storedBytes: (after.bytes - before.bytes) / runs,
    transcriptBytes,
    askedTwice: after.askedTwice - before.askedTwice,
  };
}

/** A trial's processes. Every wait for one of them ends if any exits, or if time runs out. */
function watchChildren({ limitMs, signal: interrupted }) {
  const failed = new AbortController();
  const timer = setTimeout(() => failed.abort(new Error(`not finished in ${limitMs / 1000} s`)), limitMs);
  const signal = AbortSignal.any([interrupted, failed.signal]);
  const started = [];
  return {
    signal,
    start(name, args, options) {
      const child = fork(new URL(`${name}.mjs`, import.meta.url), args, options);
      child.on('error', (error) => failed.abort(error));
      child.on('close', (code, killedBy) => failed.abort(new Error(`the ${name} exited (${killedBy ?? code})`)));
      started.push({ child, closed: new Promise((resolve) => child.on('close', resolve)) });
      const hear = async () => (await once(child, 'message', { signal }))[0];
      const ask = (message = {}) => {
        child.send(message);
        return hear();
      };
      return { pid: child.pid, hear, ask };
    },
    async stop() {
      clearTimeout(timer);
      for (const { child } of started) child.kill('SIGKILL');
      await Promise.all(started.map(({ closed }) => closed));
    },
  };
}
