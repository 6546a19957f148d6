import Table from 'cli-table3';
import { runTrial } from './trial.mjs';

/** Runs one workload on each contestant, in turns, and prints the medians. Returns whether every trial finished. */
export async function race(workload, { contestants, repeat = 3, limitMs, signal }) {
  const { runs, steps, resultBytes, latencyMs, concurrency } = workload;
  console.log(`${runs} × ${steps} steps, ${concurrency} at once, results of ${resultBytes} B, model ${latencyMs} ms`);

  // The floor always takes part: it measures the transcript.
  const trials = new Map(['floor', ...contestants].map((name) => [name, []]));
  const failed = new Set();
  for (let round = 1; round <= repeat; round++) {
    for (const [name, done] of trials) {
      if (signal.aborted) return false;
      if (failed.has(name)) continue;
      try {
        done.push(await runTrial(name, workload, { limitMs, signal }));
        console.error(`  ${round}/${repeat} ${name}: ${figure(done.at(-1).stepsPerSecond)} steps/s`);
      } catch (error) {
        failed.add(name);
        console.error(`  ${round}/${repeat} ${name} failed: ${error.message}`);
      }
    }
  }

  const finished = [...trials].filter(([name]) => !failed.has(name));
  printTable(finished.map(([name, done]) => ({ name, ...medians(done) })));
  if (failed.size > 0) console.log(`Did not finish: ${[...failed].join(', ')}`);
  return failed.size === 0;
}

function medians(trials) {
  const median = (key) => {
    const sorted = trials.map((trial) => trial[key]).sort((a, b) => a - b);
    return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  };
  return Object.fromEntries(Object.keys(trials[0]).map((key) => [key, median(key)]));
}

function printTable(results) {
  const peers = results.filter(({ name }) => name !== 'floor' && name !== 'stepherd');
  const best = (pick, key) => pick(...peers.map((peer) => peer[key]));
  const transcriptBytes = results.find(({ name }) => name === 'floor')?.transcriptBytes;
  const columns = {
    '': (row) => row.name,
    'steps/s': (row) => figure(row.stepsPerSecond),
    '× best\npeer': (row) => ratio(row.stepsPerSecond, best(Math.max, 'stepsPerSecond')),
    'ms a\nstep': (row) => figure(row.msPerStep),
    'CPU ms a step\n(worker + store)': (row) =>
      `${figure(row.cpuMs)} (${figure(row.workerCpuMs)} + ${figure(row.storeCpuMs)})`,
    'CPU × best\npeer': (row) => ratio(row.cpuMs, best(Math.min, 'cpuMs')),
    'peak MB\n(worker + store)': (row) => `${figure(row.workerMb)} + ${figure(row.storeMb)}`,
    'KB stored\na run': (row) => figure(row.storedBytes / 1024),
    '× trans-\ncript': (row) => ratio(row.storedBytes, transcriptBytes),
    'asked\ntwice': (row) => row.askedTwice,
  };
  const table = new Table({
    head: Object.keys(columns),
    colAligns: Object.keys(columns).map((title) => (title ? 'right' : 'left')),
    style: { head: [], border: [], compact: true },
  });
  table.push(...results.map((row) => Object.values(columns).map((cell) => cell(row))));
  console.log(table.toString());
  console.log(`A transcript is ${figure(transcriptBytes / 1024)} KB of JSON. A peer is any other durable contestant.`);
}

const figure = (number) => (Number.isFinite(number) ? String(Number(number.toPrecision(3))) : '–');
const ratio = (value, base) => (Number.isFinite(value) && Number.isFinite(base) ? (value / base).toFixed(2) : '–');
