import { dollars, plural } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import type { Backlog } from '../../run/backlog.ts';
import { EXIT } from '../exit.ts';
import { warnIfHeldUp, warnOfObstacles } from '../follow.ts';
import { capWarning, formatBacklog } from '../print/backlog.ts';
import { note, print, printJson, warn } from '../print/terminal.ts';
import { stopped, stopSignal } from '../signals.ts';
import { suggest } from '../suggest.ts';
import { bringWorker, type Place, type WaitFlags } from '../waiting.ts';
import { adviceAtCap } from './advice.ts';
import { exportBacklog, isHere } from './files.ts';
import { Progress } from './progress.ts';

export interface BacklogFlags extends WaitFlags {
  wait?: boolean;
}

/** Shows the backlog that `begin` sets going until it stops, exports it, and says how to go on. */
export async function watchBacklog(
  place: Place,
  name: string,
  flags: BacklogFlags,
  begin: () => Promise<Backlog>,
): Promise<void> {
  const { fleet } = place;
  if (!flags.wait) return leaveRunning(fleet, await begin(), flags);

  const ended = await whileWorking(place, name, flags, async (over) => {
    const backlog = await follow(fleet, await begin(), over);
    // The daily cap is known only while a worker that has it is alive.
    return { backlog, advice: await adviceOn(fleet, backlog, flags) };
  });
  if (!ended) return;
  const { backlog, advice } = ended;
  show(backlog, flags);
  if (backlog.files.out) await exportBacklog(fleet, backlog, backlog.files.out);
  else note(`To write the answers to a file: ${suggest(flags, 'backlog export', [name, `${name}-out.csv`])}`);
  for (const line of advice) warn(line);
  if (backlog.status === 'waiting' || backlog.status === 'paused') process.exitCode = EXIT.needsPerson;
  else if (backlog.rows.completed < backlog.rows.total) process.exitCode = EXIT.notCompleted;
}

/** Does `work` beside the command's own worker, if it has one. Gives nothing if Ctrl-C comes first. */
export async function whileWorking<Result>(
  place: Place,
  name: string,
  flags: BacklogFlags,
  work: (over: AbortSignal) => Promise<Result>,
): Promise<Result | undefined> {
  const stop = stopSignal();
  const over = new AbortController();
  // The worker starts before `work`, so that a missing key changes nothing.
  const worker = await bringWorker(place, [name]);
  try {
    return await Promise.race([work(over.signal), stopped(stop).then(() => undefined)]);
  } finally {
    over.abort();
    if (stop.aborted) await sayInterrupted(place, name, flags);
    // After Ctrl-C, model calls in flight get time to end, since one that is cut short would be paid for twice.
    await worker?.close({ graceMs: stop.aborted ? place.settings.graceMs : 0 });
  }
}

async function sayInterrupted({ fleet, agents }: Place, name: string, flags: BacklogFlags): Promise<void> {
  process.exitCode = EXIT.interrupted;
  const backlog = agents ? undefined : await fleet.backlogs.get(name).catch(() => undefined);
  if (backlog?.status === 'running') {
    warn(`Stopped watching, but the backlog goes on. To stop it: ${suggest(flags, 'backlog pause', [name])}`);
  } else {
    warn(`${agents ? 'Stopping once the calls in flight have ended' : 'Stopped'}. The same command again carries on.`);
  }
}

async function follow(fleet: Fleet, begun: Backlog, over: AbortSignal): Promise<Backlog> {
  const { name, agent, rows, maxUsd, mode } = begun;
  note(`Backlog ${name}: ${plural(rows.total, 'row')} for ${agent}, ${mode}, under a cap of ${dollars(maxUsd)}.`);
  const progress = new Progress();
  over.addEventListener('abort', () => progress.clear());
  void warnOfObstacles(fleet, agent, over, (obstacle) => progress.warn(obstacle));
  let [latest, warned, remarked] = [begun, false, begun.remark];
  for await (latest of fleet.backlogs.watch(name, { signal: over })) {
    if (over.aborted) break;
    const warning = capWarning(latest);
    if (warning && !warned) progress.warn(warning);
    if (latest.remark && latest.remark !== remarked) progress.warn(latest.remark);
    warned ||= warning !== undefined;
    remarked = latest.remark;
    progress.show(latest);
  }
  return latest;
}

async function leaveRunning(fleet: Fleet, backlog: Backlog, flags: BacklogFlags): Promise<void> {
  show(backlog, flags);
  if (backlog.status === 'running') await warnIfHeldUp(fleet, backlog.agent);
  note(`To watch it and export it: ${resumeCommand(backlog.name, flags, backlog.files)}`);
}

function show(backlog: Backlog, { json }: BacklogFlags): void {
  if (json) printJson(backlog);
  else print(...formatBacklog(backlog));
}

async function adviceOn(fleet: Fleet, backlog: Backlog, flags: BacklogFlags): Promise<string[]> {
  const { name, agent, status, reason, rows, files } = backlog;
  if (status === 'cancelled') return [];
  const advice: string[] = [];
  if (rows.failed > 0) {
    advice.push(`To see why rows failed: ${suggest(flags, 'dlq list', [], ['--agent', agent])}`);
    advice.push(`To run them again: ${suggest(flags, 'backlog redrive', [name], goOnOptions(flags, files))}`);
  }
  const resume = resumeCommand(name, flags, files);
  if (reason === 'budget') advice.push(await adviceAtCap(fleet, backlog, resume));
  else if (status !== 'finished')
    advice.push(`To go on${status === 'waiting' ? ', once they are decided' : ''}: ${resume}`);
  return advice;
}

function resumeCommand(name: string, flags: BacklogFlags, files: Backlog['files']): string {
  return suggest(flags, 'backlog resume', [name], goOnOptions(flags, files));
}

function goOnOptions({ worker }: BacklogFlags, files: Backlog['files']): string[] {
  return [...(files.out && !isHere(files) ? ['--out', files.out] : []), ...(worker ? ['--worker'] : [])];
}
