import { Command } from 'commander';

/** Every command, with its arguments and flags. Nothing else is imported until one runs, which keeps `--help` quick. */
export function buildProgram(): Command {
  const program = new Command('stepherd')
    .description('Runs Claude agents in the background, on a fleet of stateless BullMQ workers.')
    .option('--redis-url <url>', 'the Redis to use (default: REDIS_URL, or else a local one in .stepherd/)')
    .option('--namespace <name>', 'the fleet within that Redis (default: stepherd)')
    .option('--jobs <folder>', 'where the agents are (default: jobs)')
    .option('--log-level <level>', 'debug, info, warn, error or silent')
    .configureHelp({ showGlobalOptions: true });

  program.commandsGroup('Get started:');
  program
    .command('demo')
    .description('watch a refund, a caught loop and a killed worker; needs no key')
    .option('--live', 'ask the real Claude API in place of the scripted model')
    .action(lazily(async () => (await import('./commands/demo.ts')).demo));
  program
    .command('init')
    .description('write a working project, overwriting nothing')
    .argument('[folder]', 'default: this one')
    .action(lazily(async () => (await import('./commands/init.ts')).init));
  program
    .command('run')
    .description('give an agent a goal, show its steps and print its answer')
    .argument('<agent>')
    .argument('[goal]', 'in quotes (default: standard input)')
    .option('--id <id>', "the run's id; the same id, goal and context pick the same run up")
    .option('--context <json>', 'trusted data for the tools, as a JSON object')
    .option('--no-wait', "enqueue the goal and print the run's id")
    .option('--worker', 'bring a worker even though REDIS_URL is set')
    .option(...JSON_FLAG)
    .allowExcessArguments()
    .action(lazily(async () => (await import('./commands/run.ts')).run));

  program.commandsGroup('Run a fleet:');
  program
    .command('worker')
    .description('serve the agents of jobs/ until stopped')
    .option(...CONCURRENCY_FLAG)
    .action(lazily(async () => (await import('./commands/worker.ts')).worker));

  return program;
}

const JSON_FLAG = ['--json', 'print JSON, as the library returns it'] as const;
const CONCURRENCY_FLAG = ['--concurrency <steps>', 'steps at once, for each agent (default: 32)'] as const;

/** Loads a command, and calls it with its arguments, then its flags and the global ones, then any surplus words. */
function lazily(load: () => Promise<(...args: never[]) => Promise<void>>): (this: Command) => Promise<void> {
  return async function () {
    const surplus = this.args.slice(this.registeredArguments.length);
    await (await load())(...([...this.processedArgs, this.optsWithGlobals(), surplus] as never[]));
  };
}
