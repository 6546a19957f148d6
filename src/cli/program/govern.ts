import type { Command } from 'commander';
import { JSON_FLAG, lazily, WORKER_FLAG, wholeNumber } from './parts.ts';

const BY_FLAG = ['--by <name>', "who decides, for the record (default: this system's user name)"] as const;
const commands = () => import('../commands/govern.ts');

export function addGoverning(program: Command): void {
  program.commandsGroup('Govern a run:');
  withWaiting(program.command('approve'))
    .description('let a pending call run, with exactly the input shown')
    .arguments('<run> <call>')
    .option(...BY_FLAG)
    .action(lazily(async () => (await commands()).approve));
  withWaiting(program.command('deny'))
    .description('refuse a pending call')
    .arguments('<run> <call>')
    .option('--reason <text>', 'why; the model reads this')
    .option(...BY_FLAG)
    .action(lazily(async () => (await commands()).deny));
  withWaiting(program.command('resolve'))
    .description('say what became of a write whose outcome is unknown')
    .arguments('[run] [call]')
    .option('--happened [true|false]', 'it took effect, and is not run again')
    .option('--not-happened', 'it did not, and is run again')
    .option('--attempt <number>', 'the attempt that you looked into, as "show" prints it', wholeNumber)
    .option('--result <json>', 'with --happened, what the tool would have returned')
    .option(...BY_FLAG)
    .option('--tool <name>', 'in place of a run and a call: every waiting call to this tool')
    .option('--agent <name>', "with --tool, only this agent's")
    .option('--limit <count>', 'with --tool, at most this many, oldest first', wholeNumber)
    .option('--dry-run', 'with --tool, change nothing, and only say which')
    .action(lazily(async () => (await commands()).resolve));
  withWaiting(program.command('send'))
    .description('send a run a follow-up, even after it has ended')
    .argument('<run>')
    .argument('[text]', 'in quotes (default: standard input)')
    .option('--message-id <id>', 'names the message, so that sending it again changes nothing')
    .allowExcessArguments()
    .action(lazily(async () => (await commands()).send));
  program
    .command('cancel')
    .description('end a run; a write that is under way finishes first')
    .argument('<run>')
    .option('--reason <text>', 'why, for the record')
    .option(...BY_FLAG)
    .option(...JSON_FLAG)
    .action(lazily(async () => (await commands()).cancel));
  program
    .command('purge')
    .description('delete an ended run for good: its goal, context, transcript and results')
    .argument('<run>')
    .action(lazily(async () => (await commands()).purge));
  program
    .command('wait')
    .description('pick a run up, show its steps and print its answer')
    .argument('<run>')
    .option(...WORKER_FLAG)
    .option(...JSON_FLAG)
    .action(lazily(async () => (await import('../commands/wait.ts')).wait));
}

function withWaiting(command: Command): Command {
  return command
    .option('--wait', 'then follow the run, as "run" does')
    .addOption(command.createOption(...WORKER_FLAG).implies({ wait: true }))
    .option(...JSON_FLAG);
}
