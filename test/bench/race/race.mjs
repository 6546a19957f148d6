import { contestants, prepare } from './contestants.mjs';
import { figure, printTable } from './table.mjs';
import { runTrial } from './trial.mjs';

/** Runs one workload on each contestant, in turns, and prints the medians. Returns whether every trial finished. */
export async function race({ among = Object.keys(contestants), rounds = 3, ...given }, options) {
  const { only = among, repeat, limitMs, signal } = options;
  const workload = { workers: 1, events: 0, ...given };
  const { runs, steps, resultBytes, latencyMs, concurrency } = workload;
  console.log(`${runs} × ${steps} steps, ${concurrency} at once, results of ${resultBytes} B, model ${latencyMs} ms`);

  // The floor always takes part: it measures the transcript.
  const trials = new Map(prepare(['floor', ...only]).map((name) => [name, []]));
  const failed = new Set();
  for (let round = 1; round <= (repeat ?? rounds); round++) {
    for (const [name, done] of trials) {
      if (signal.aborted) return false;
      if (failed.has(name) || (round > 1 && !repeat && contestants[name].tried === 'once')) continue;
      try {
        done.push(await runTrial(name, workload, { limitMs, signal }));
        console.error(`  round ${round}, ${name}: ${figure(done.at(-1).stepsPerSecond)} steps/s`);
      } catch (error) {
        failed.add(name);
        console.error(`  round ${round}, ${name} failed: ${error.message}`);
      }
    }
  }

  const finished = [...trials].filter(([name]) => !failed.has(name));
  const rows = finished.map(([name, done]) => ({ name, trials: done.length, ...medians(done) }));
  printTable(rows, workload);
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
