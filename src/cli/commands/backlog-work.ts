/** The backlog commands that spend money, and so may bring a worker. */
import { parse } from 'node:path';
import { StepherdError } from '../../base/errors.ts';
import { plural } from '../../base/figures.ts';
import type { BacklogOptions } from '../../client/backlogs/backlogs.ts';
import { columnsNamedBy } from '../../client/backlogs/template.ts';
import type { Fleet } from '../../client/fleet.ts';
import { openRows } from '../../rows/index.ts';
import type { Backlog, Mode } from '../../run/backlog.ts';
import { filesToResume, filesToStart, isHere } from '../backlog/files.ts';
import { type BacklogFlags, watchBacklog, whileWorking } from '../backlog/watching.ts';
import { EXIT } from '../exit.ts';
import { withFleet } from '../fleet.ts';
import { warnOfObstacles } from '../follow.ts';
import { readJson } from '../input.ts';
import { formatEstimate } from '../print/backlog.ts';
import { note, print, printJson } from '../print/terminal.ts';
import { readSettings } from '../settings.ts';
import { suggest } from '../suggest.ts';
import { agentsToServe, type Place } from '../waiting.ts';

interface ResumeFlags extends BacklogFlags {
  maxUsd?: number;
  mode?: Mode;
  /** In milliseconds from now. */
  finishBy?: number;
  out?: string;
}

interface FileFlags
  extends ResumeFlags,
    Pick<BacklogOptions, 'agent' | 'goal' | 'idColumn' | 'model' | 'effort' | 'limit'> {
  maxUsd: number;
  name?: string;
  context?: string;
  sheet?: string;
}

export async function start(file: string, flags: FileFlags): Promise<void> {
  await withRows(file, flags, (place, options) =>
    watchBacklog(place, options.name, flags, () => place.fleet.backlogs.start(options)),
  );
}

export async function estimate(file: string, flags: FileFlags & { sample?: number }): Promise<void> {
  await withRows(file, flags, (place, options) =>
    whileWorking(place, options.name, flags, async (signal) => {
      void warnOfObstacles(place.fleet, options.agent, signal);
      note('Running a sample, live.');
      const estimate = await place.fleet.backlogs.estimate({ ...options, sample: flags.sample, signal });
      if (flags.json) printJson(estimate);
      else print(...formatEstimate(estimate));
      const mode = ['--mode', flags.mode ?? estimate.backlog.forecast?.cheaper ?? 'live'];
      const goOn = suggest(flags, 'backlog resume', [options.name], mode);
      if (estimate.backlog.status !== 'finished') note(`To run the rest, and keep these answers: ${goOn}`);
      if (estimate.sample.some(({ status }) => status !== 'completed')) process.exitCode = EXIT.notCompleted;
    }),
  );
}

export async function resume(name: string, flags: ResumeFlags): Promise<void> {
  const { maxUsd, mode, finishBy: finishInMs } = flags;
  await goOn(name, flags, ({ backlogs }, files) => backlogs.resume(name, { maxUsd, mode, finishInMs, files }));
}

export async function redrive(name: string, flags: ResumeFlags & { restart?: boolean }): Promise<void> {
  await goOn(name, flags, async ({ backlogs }, files) => {
    await backlogs.resume(name, { files });
    const redriven = await backlogs.redrive(name, { restart: flags.restart });
    note(`Redrove ${plural(redriven.count, 'row')}.`);
    return backlogs.get(name);
  });
}

/** The checks that need no Redis come first, so that a mistake in the command is reported before anything starts. */
async function withRows(
  file: string,
  flags: FileFlags,
  use: (place: Place, options: BacklogOptions) => Promise<void>,
): Promise<void> {
  const { agent, goal, idColumn, maxUsd, mode, model, effort, limit, sheet, name = nameOf(file) } = flags;
  const settings = readSettings(flags);
  const context = readJson(flags.context, '--context', `--context '{"role":"support"}'`) as BacklogOptions['context'];
  const files = await filesToStart(file, flags.out);
  const agents = await agentsToServe(agent, settings, flags);
  const source = await openRows(file, { expect: [...columnsNamedBy(goal), ...(idColumn ? [idColumn] : [])], sheet });
  const recipe = { name, agent, goal, idColumn, context, model, effort };
  const options = { ...source, ...recipe, limit, maxUsd, mode, finishInMs: flags.finishBy, files };
  const work = async (fleet: Fleet, redisUrl: string): Promise<void> => {
    if (!agents) await refuseUnknownAgent(fleet, agent);
    if (!flags.out) options.files = await filesToStart(file, await earlierOutput(fleet, name));
    await use({ fleet, redisUrl, settings, agents }, options);
  };
  await withFleet(settings, work, { create: true });
}

async function earlierOutput(fleet: Fleet, name: string): Promise<string | undefined> {
  const files = (await fleet.backlogs.list()).find((backlog) => backlog.name === name)?.files;
  return files && isHere(files) ? files.out : undefined;
}

/** A backlog's agent cannot be changed later, so a misspelt one is refused now, if any worker is up to compare with. */
async function refuseUnknownAgent(fleet: Fleet, agent: string): Promise<void> {
  const { agents, workers } = await fleet.status();
  const names = agents.map((known) => known.agent);
  if (workers.length === 0 || names.includes(agent)) return;
  const remedy = `choose from ${names.join(', ')}, or start its worker first`;
  throw new StepherdError('not_found', `The fleet has no agent "${agent}": ${remedy}.`);
}

function nameOf(file: string): string {
  const words = parse(file)
    .name.normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .match(/[a-z\d]+/gi);
  return words?.join('-').slice(0, 64) ?? 'backlog';
}

async function goOn(
  name: string,
  flags: ResumeFlags,
  begin: (fleet: Fleet, files: Backlog['files']) => Promise<Backlog>,
): Promise<void> {
  const settings = readSettings(flags);
  await withFleet(settings, async (fleet, redisUrl) => {
    const backlog = await fleet.backlogs.get(name);
    const files = await filesToResume(backlog, flags);
    const agents = await agentsToServe(backlog.agent, settings, flags);
    await watchBacklog({ fleet, redisUrl, settings, agents }, name, flags, () => begin(fleet, files));
  });
}
