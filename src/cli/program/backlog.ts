import type { Command } from 'commander';
import { MODES } from '../../run/backlog.ts';
import { commander, dollarAmount, JSON_FLAG, lazily, milliseconds, WORKER_FLAG, wholeNumber } from './parts.ts';

const working = () => import('../commands/backlog-work.ts');
const managing = () => import('../commands/backlog.ts');

export function addBacklogs(program: Command): void {
  const backlog = program.command('backlog').description('run an agent on every row of a file, under a dollar cap');
  const named = (command: string, description: string): Command =>
    backlog
      .command(command)
      .description(description)
      .argument('<name>')
      .option(...JSON_FLAG);

  watching(withFile(backlog.command('start')))
    .description('check a file, run its rows and export them; the same command again carries on')
    .action(lazily(async () => (await working()).start));
  withFile(backlog.command('estimate'))
    .description('run a random sample, show its answers, and project cost and time')
    .option('--sample <rows>', 'how many rows to run (default: 20)', wholeNumber)
    .option(...WORKER_FLAG)
    .action(lazily(async () => (await working()).estimate));
  backlog
    .command('list')
    .description('list backlogs, newest first')
    .option(...JSON_FLAG)
    .action(lazily(async () => (await managing()).list));
  named('status', 'its progress, money and forecast').action(lazily(async () => (await managing()).status));
  named('pause', 'begin no more of its steps').action(lazily(async () => (await managing()).pause));
  watching(withPace(named('resume', 'go on, then watch and export as start does')))
    .option('--max-usd <dollars>', 'a new cap on all that it spends, what it has spent included', dollarAmount)
    .option('--out <file>', 'where to export (default: as before)')
    .action(lazily(async () => (await working()).resume));
  watching(named('redrive', 'run its failed rows again, then watch and export as start does'))
    .option('--restart', "begin each again from its goal, on today's definition")
    .option('--out <file>', 'where to export (default: as before)')
    .action(lazily(async () => (await working()).redrive));
  named('export', 'write every row, with what has become of it so far')
    .argument('<file>', '.csv, .jsonl or .xlsx')
    .action(lazily(async () => (await managing()).exportTo));
  named('cancel', 'stop it for good; it can still be exported').action(lazily(async () => (await managing()).cancel));
  named('remove', 'delete it, with its rows and runs').action(lazily(async () => (await managing()).remove));
}

function withFile(command: Command): Command {
  command
    .argument('<file>', 'CSV, TSV, JSON Lines, a JSON array or xlsx')
    .requiredOption('--agent <name>', 'the agent that works on each row')
    .requiredOption('--max-usd <dollars>', 'the cap on all that the backlog spends', dollarAmount)
    .option('--name <name>', "the backlog's name (default: the file's)")
    .option('--id-column <column>', "the column of the rows' ids (default: an id comes from a row's cells)")
    .option('--goal <template>', 'such as "{{Subject}}: {{Body}}" (default: the row itself)')
    .option('--out <file>', 'where to export: .csv, .jsonl or .xlsx');
  return withPace(command)
    .option('--model <model>', "in place of the agent's")
    .option('--effort <effort>', "in place of the agent's")
    .option('--limit <rows>', 'take only the first so many rows', wholeNumber)
    .option('--context <json>', 'trusted data for the tools, as a JSON object')
    .option('--sheet <name>', 'which sheet of a workbook')
    .option(...JSON_FLAG);
}

function withPace(command: Command): Command {
  return command
    .addOption(
      new commander.Option('--mode <mode>', 'batch is half price, and slower; a backlog starts as live').choices(MODES),
    )
    .option('--finish-by <time>', 'in batch mode, go live in time to end within this, such as 8h', milliseconds);
}

function watching(command: Command): Command {
  return command.option('--no-wait', 'leave it to the workers, and neither watch nor export').option(...WORKER_FLAG);
}
