import { Console } from 'node:console';
import { buffer } from 'node:stream/consumers';
import type { Agent } from '../../agent/agent.ts';
import type { Fleet } from '../../client/fleet.ts';
import type { Goal } from '../../client/goals.ts';
import { StepherdError } from '../../run/errors.ts';
import { needsPerson, type Run } from '../../run/run.ts';
import { decodeText } from '../decode.ts';
import { EXIT } from '../exit.ts';
import { followRun, obstacleOf } from '../follow.ts';
import { makeLogger } from '../log.ts';
import { startOwnWorker } from '../own-worker.ts';
import { count, dollars } from '../print/figures.ts';
import { note, paint, print, printJson, tell, warn } from '../print/terminal.ts';
import { clean, oneLine, shellWord } from '../print/text.ts';
import { withFleet } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { stopSignal } from '../signals.ts';

interface RunFlags extends SettingFlags {
  id?: string;
  context?: string;
  wait: boolean;
  worker?: boolean;
  json?: boolean;
}

export async function run(agent: string, text: string | undefined, flags: RunFlags, surplus: string[]): Promise<void> {
  if (surplus.length > 0) {
    const quoted = shellWord(oneLine([text, ...surplus].join(' '), 200));
    throw new StepherdError(
      'invalid',
      `Put the goal in quotes, so that it is one argument: stepherd run ${agent} ${quoted}`,
    );
  }
  const settings = readSettings(flags);
  const goal: Goal = { agent, id: flags.id, context: readContext(flags.context), goal: await readGoal(agent, text) };
  const agents = flags.worker || !settings.redisUrl ? await loadWith(agent, settings.jobs) : undefined;

  const work = async (fleet: Fleet, redisUrl: string): Promise<void> => {
    if (!flags.wait) return enqueueOnly(fleet, goal, flags);
    const stop = stopSignal();
    // Before the goal is stored, so that a missing key leaves no run behind.
    const worker =
      agents && (await startOwnWorker(agents, redisUrl, settings, makeLogger(settings.logLevel ?? 'error')));
    try {
      const { id, created } = await fleet.enqueue(goal);
      note(created ? `Run ${id}` : `Run ${id} was there already, and is picked up.`);
      const run = await followRun(fleet, { id, agent }, stop);
      if (run) return report(run, flags);
      warn(`Stopped waiting, but the run is kept: to pick it up, repeat this command with --id ${shellWord(id)}`);
      process.exitCode = EXIT.interrupted;
    } finally {
      // Other runs' steps are handed back, not waited for.
      await worker?.close({ graceMs: 0 });
    }
  };
  await withFleet(settings, work, { create: true });
}

function readContext(json: string | undefined): Goal['context'] {
  try {
    return json === undefined ? undefined : JSON.parse(json);
  } catch {
    throw new StepherdError('invalid', `--context is not JSON: write it like --context '{"role":"support"}'.`);
  }
}

async function readGoal(agent: string, text: string | undefined): Promise<string> {
  const piped = text === '-' || (text === undefined && !process.stdin.isTTY);
  const goal = piped ? decodeText(await buffer(process.stdin)).trimEnd() : text;
  if (goal?.trim()) return goal;
  throw new StepherdError('invalid', `There is no goal: write stepherd run ${agent} "the goal", or pipe one in.`);
}

/** The folder's agents, which must include the one that is asked for. */
async function loadWith(agent: string, folder: string): Promise<Agent[]> {
  // What tools log must not get into the answer.
  globalThis.console = new Console(process.stderr);
  const agents = await (await import('../jobs.ts')).loadAgents(folder);
  const names = agents.map(({ name }) => name);
  if (names.includes(agent)) return agents;
  throw new StepherdError('not_found', `There is no agent "${agent}" in ${folder}: choose from ${names.join(', ')}.`);
}

async function enqueueOnly(fleet: Fleet, goal: Goal, { json }: RunFlags): Promise<void> {
  const enqueued = await fleet.enqueue(goal);
  if (json) printJson(enqueued);
  else print(clean(enqueued.id));
  const obstacle = await obstacleOf(fleet, goal.agent);
  if (obstacle && enqueued.created) warn(obstacle);
}

function report(run: Run, { json }: RunFlags): void {
  const id = shellWord(run.id);
  if (run.unresolved) tell(`${paint('bold', 'Unresolved')}  ${clean(run.unresolved)}`);
  note(`${count(run.steps, 'step')} · ${dollars(run.costUsd)} · stepherd show ${id}`);
  if (run.status === 'failed') note(`Once the cause is fixed, resume it with: stepherd dlq redrive ${id}`);

  if (json) printJson(run);
  else if (run.status === 'completed') printAnswer(run);
  if (run.status !== 'completed') process.exitCode = needsPerson(run) ? EXIT.needsPerson : EXIT.notCompleted;
}

/** A pipe or a file gets the answer exactly as the model gave it. */
function printAnswer({ output }: Run): void {
  if (typeof output !== 'string') printJson(output);
  else if (process.stdout.isTTY) print('', clean(output));
  else process.stdout.write(`${output}\n`);
}
