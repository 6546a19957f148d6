// npm run chaos -- --seed N. The method is in docs/chaos.md.
import { InvalidArgumentError, Option, program } from 'commander';
import { runCampaign } from './campaign.ts';
import { FAULTS } from './faults/faults.ts';
import { printReport } from './report.ts';

function count(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number, 1 or more.');
  return Number(text);
}

program
  .name('npm run chaos --')
  .requiredOption('--seed <n>', 'chooses the goals, and the order of the faults', count)
  .option('--steps <n>', 'the fewest steps to run', count, 100_000)
  .option('--faults <n>', 'the fewest faults to inject; each kind comes at least once', count, 500)
  .addOption(new Option('--only <kinds...>', 'inject no other kinds').choices(Object.keys(FAULTS)))
  .option('--no-fence', 'let a worker write to a run that it has lost, which the checks must catch')
  .option('--no-confirm', 'let nothing wait for the replica, which the checks must catch')
  .parse();

// Exiting is what ends the Redis servers and the workers.
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => process.exit(130));

const { only = Object.keys(FAULTS), ...options } = program.opts();
const kinds = Object.fromEntries(only.map((kind) => [kind, FAULTS[kind]]));

const report = await runCampaign({ ...options, kinds });
process.exit(printReport(report) ? 0 : 1);
