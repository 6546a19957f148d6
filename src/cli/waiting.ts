import { Console } from 'node:console';
import type { Agent } from '../agent/agent.ts';
import { StepherdError } from '../base/errors.ts';
import { dollars, plural } from '../base/figures.ts';
import type { Fleet } from '../client/fleet.ts';
import type { Worker } from '../index.ts';
import { needsPerson, type Run } from '../run/run.ts';
import { EXIT } from './exit.ts';
import { type Followed, followRun } from './follow.ts';
import { makeLogger } from './log.ts';
import { note, paint, print, printJson, tell, warn } from './print/terminal.ts';
import { clean } from './print/text.ts';
import type { SettingFlags, Settings } from './settings.ts';
import { stopSignal } from './signals.ts';
import { formatPending, suggest } from './suggest.ts';

export interface WaitFlags extends SettingFlags {
  worker?: boolean;
  json?: boolean;
}

export interface Place {
  fleet: Fleet;
  redisUrl: string;
  settings: Settings;
  /** The agents to serve, if the command starts a worker of its own. */
  agents: Agent[] | undefined;
}

/** Shows the run that `begin` sets going until it ends or needs a person, then its answer or what to do next. */
export async function waitForRun(place: Place, flags: WaitFlags, begin: () => Promise<Followed>): Promise<void> {
  const stop = stopSignal();
  // The worker starts before `begin`, so that a missing key changes nothing.
  const worker = await bringWorker(place, []);
  try {
    const followed = await begin();
    const run = await followRun(place.fleet, followed, stop);
    if (run) return report(run, flags);
    const again = suggest(flags, 'wait', [followed.id], flags.worker ? ['--worker'] : []);
    warn(`Stopped waiting, but the run is kept. To pick it up: ${again}`);
    process.exitCode = EXIT.interrupted;
  } finally {
    // The worker may be in the middle of other runs' steps. It returns those to the queue, so the command can exit.
    await worker?.close({ graceMs: 0 });
  }
}

/** The command's own worker, if it is to have one. It spends nothing on any backlog but those named. */
export async function bringWorker(
  { agents, redisUrl, settings }: Place,
  backlogs: string[],
): Promise<Worker | undefined> {
  if (!agents) return undefined;
  const { startOwnWorker } = await import('./own-worker.ts');
  return startOwnWorker(agents, redisUrl, settings, makeLogger(settings.logLevel ?? 'error'), backlogs);
}

/** The folder's agents, which must include `agent`, if the command is to bring a worker. */
export async function agentsToServe(
  agent: string,
  { redisUrl, jobs }: Settings,
  { worker }: WaitFlags,
): Promise<Agent[] | undefined> {
  if (redisUrl && !worker) return undefined;
  // What tools log must not get into the answer.
  globalThis.console = new Console(process.stderr);
  const agents = await (await import('./jobs.ts')).loadAgents(jobs);
  const names = agents.map(({ name }) => name);
  if (names.includes(agent)) return agents;
  throw new StepherdError('not_found', `There is no agent "${agent}" in ${jobs}: choose from ${names.join(', ')}.`);
}

function report(run: Run, flags: WaitFlags): void {
  if (run.unresolved) tell(`${paint('bold', 'Unresolved')}  ${clean(run.unresolved)}`);
  note(`${plural(run.steps, 'step')} · ${dollars(run.costUsd)} · ${suggest(flags, 'show', [run.id])}`);
  if (run.status === 'failed') {
    const when =
      run.reason === 'max_usd' ? 'To go on, add a higher --max-usd to' : 'Once the cause is fixed, resume it with';
    note(`${when}: ${suggest(flags, 'dlq redrive', [run.id])}`);
  }
  tell(...formatPending(run, flags, flags.worker ? ['--wait', '--worker'] : ['--wait']));

  if (flags.json) printJson(run);
  else if (run.status === 'completed') printAnswer(run);
  if (run.status !== 'completed') process.exitCode = needsPerson(run) ? EXIT.needsPerson : EXIT.notCompleted;
}

/** A pipe or a file gets the answer exactly as the model gave it. */
function printAnswer({ output }: Run): void {
  if (typeof output !== 'string') printJson(output);
  else if (process.stdout.isTTY) print('', clean(output));
  else process.stdout.write(`${output}\n`);
}
