import type { Command } from 'commander';
import { addBacklogs } from './program/backlog.ts';
import { addGoverning } from './program/govern.ts';
import {
  CONCURRENCY_FLAG,
  commander,
  dollarAmount,
  HOST_FLAG,
  JSON_FLAG,
  lazily,
  milliseconds,
  PORT_FLAG,
  WORKER_FLAG,
  wholeNumber,
} from './program/parts.ts';

/** Every command, with its arguments and flags. Nothing else is imported until one runs, which keeps `--help` quick. */
export function buildProgram(): Command {
  const program = new commander.Command('stepherd')
    .description('Runs Claude agents in the background, on a fleet of stateless BullMQ workers.')
    .option('--redis-url <url>', 'the Redis to use (default: REDIS_URL, or else a local one in .stepherd/)')
    .option('--namespace <name>', 'the fleet within that Redis (default: stepherd)')
    .option('--jobs <folder>', 'where the agents are (default: jobs)')
    .option('--log-level <level>', 'debug, info, warn, error or silent')
    .configureHelp({ showGlobalOptions: true })
    .helpCommand(false);

  program.commandsGroup('Get started:');
  program
    .command('demo')
    .description('watch a refund, a caught loop, a killed worker, an approval and a backlog; needs no key')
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
    .option('--goal-json', 'read the goal as JSON, not as text')
    .option('--max-usd <dollars>', "lower the agent's dollar limit for this run", dollarAmount)
    .option('--timeout <time>', 'lower how long the run may work, such as 90s or 5m', milliseconds)
    .option('--delay <time>', 'start after this long, such as 10m', milliseconds)
    .option('--run-at <time>', 'start at this time, such as 2030-01-31T09:00:00Z')
    .option('--group <name>', 'whose goal it is, such as a tenant')
    .option('--no-wait', "enqueue the goal and print the run's id")
    .option(...WORKER_FLAG)
    .option(...JSON_FLAG)
    .allowExcessArguments()
    .action(lazily(async () => (await import('./commands/run.ts')).run));
  program
    .command('dev')
    .description('a worker that reloads on a change, with the HTTP API, the pages and the board')
    .option(...CONCURRENCY_FLAG)
    .option(...HOST_FLAG)
    .option(...PORT_FLAG)
    .action(lazily(async () => (await import('./commands/dev.ts')).dev));
  addBacklogs(program);

  program.commandsGroup('Run a fleet:');
  program
    .command('worker')
    .description('serve the agents of jobs/ until stopped')
    .option(...CONCURRENCY_FLAG)
    .option(...HOST_FLAG)
    .option('--port <port>', 'serve health checks and metrics here (default: PORT, or else none)')
    .option('--no-port', 'listen on no port, even if PORT is set')
    .action(lazily(async () => (await import('./commands/worker.ts')).worker));
  program
    .command('serve')
    .description('serve the HTTP API, the pages and the board, behind tokens')
    .option(...HOST_FLAG)
    .option(...PORT_FLAG)
    .action(lazily(async () => (await import('./commands/serve.ts')).serve));
  program
    .command('doctor')
    .description('check Node, Redis, the job files, the key, each model and the workers, and say what to mend')
    .option(...JSON_FLAG)
    .action(lazily(async () => (await import('./commands/doctor.ts')).doctor));
  program
    .command('pause')
    .description('hold one agent, or all, between steps')
    .argument('[agent]')
    .action(lazily(async () => (await import('./commands/pause.ts')).pause));
  program
    .command('resume')
    .description('let a paused agent, or all, go on, and lift any hold on its model')
    .argument('[agent]')
    .action(lazily(async () => (await import('./commands/pause.ts')).resume));

  addGoverning(program);

  program.commandsGroup('Look at it:');
  program
    .command('status')
    .description('runs by agent and status, the workers, and what holds any up')
    .option(...JSON_FLAG)
    .action(lazily(async () => (await import('./commands/status.ts')).status));
  program
    .command('list')
    .description('list runs, newest first')
    .option('--agent <name>', "only this agent's")
    .option('--status <status>', 'only those with this status, such as waiting or failed')
    .option('--reason <code>', 'only those with this reason, such as max_steps')
    .option('--limit <count>', 'at most this many, up to 1000 (default: 50)', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .option(...JSON_FLAG)
    .action(lazily(async () => (await import('./commands/list.ts')).list));
  program
    .command('show')
    .description('print a run with every step and call')
    .argument('<run>')
    .option(...JSON_FLAG)
    .option('--calls', "with --json, print the run's calls")
    .action(lazily(async () => (await import('./commands/show.ts')).show));

  const dlq = program.command('dlq').description('list, redrive or remove dead letters');
  dlq
    .command('list')
    .description('group dead letters by agent and cause')
    .option('--agent <name>', "only this agent's")
    .option('--reason <code>', 'only those with this reason')
    .option(...JSON_FLAG)
    .action(lazily(async () => (await import('./commands/dlq.ts')).list));
  withSelection(dlq.command('redrive'))
    .description('resume failed runs at the step that failed')
    .option('--restart', "begin again from the goal, on today's definition")
    .option('--max-usd <dollars>', "a new limit for each run's whole life, even above its agent's", dollarAmount)
    .action(lazily(async () => (await import('./commands/dlq.ts')).redrive));
  withSelection(dlq.command('remove'))
    .description('take failed runs off the dead-letter queue')
    .action(lazily(async () => (await import('./commands/dlq.ts')).remove));

  program.commandsGroup('Test:');
  program
    .command('fake')
    .description('serve a scripted stand-in for the Claude API')
    .argument('<script>', 'a JSON file of turns')
    .option(...HOST_FLAG)
    .option('--port <port>', 'the port to listen on (default: any free one)', wholeNumber)
    .action(lazily(async () => (await import('./commands/fake.ts')).fake));

  return program;
}

function withSelection(command: Command): Command {
  return command
    .argument('[runs...]', 'their ids')
    .option('--agent <name>', "this agent's")
    .option('--reason <code>', 'those with this reason')
    .option('--all', 'every dead letter')
    .option('--limit <count>', 'at most this many, oldest first', wholeNumber)
    .option('--dry-run', 'change nothing, and only say which')
    .option(...JSON_FLAG);
}
