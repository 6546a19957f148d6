// npm run bench -- [NAME…] [--repeat N] [--only CONTESTANT]… [--limit SECONDS]
// Each file in benchmarks/ is one benchmark: it exports `about` and `run(options)`, which prints its figures and
// returns whether every trial finished.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { contestants } from './race/contestants.mjs';

const benchmarks = readdirSync(new URL('benchmarks', import.meta.url)).map((file) => file.replace(/\.mjs$/, ''));

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Use a whole number, 1 or more.');
  return Number(text);
}

program
  .name('npm run bench --')
  .addArgument(new Argument('[names...]', 'the benchmarks to run; all by default').choices(benchmarks))
  .addOption(new Option('--only <contestants...>', 'who races, beside the floor').choices(Object.keys(contestants)))
  .option('--repeat <n>', 'trials of each contestant; by default 3, and 1 of a slow peer', count)
  .option('--limit <seconds>', 'how long one trial may take', count, 300)
  .parse();
if (process.platform !== 'linux') program.error('The benchmarks read CPU time and memory from /proc: they need Linux.');

const interrupted = new AbortController();
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interrupted.abort(new Error('interrupted')));

const { only, repeat, limit } = program.opts();
const options = { only, repeat, limitMs: limit * 1000, signal: interrupted.signal };

console.log(`Node ${process.version}, ${availableParallelism()} cores. Compare only the figures of one table.`);
for (const name of program.args.length > 0 ? program.args : benchmarks) {
  if (interrupted.signal.aborted) break;
  const { about, run } = await import(`./benchmarks/${name}.mjs`);
  console.log(`\n${name}: ${about}`);
  if (!(await run(options))) process.exitCode = 1;
}
