/** The backlog commands that need no worker. */

import { dollars } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import { adviceAtCap } from '../backlog/advice.ts';
import { exportBacklog } from '../backlog/files.ts';
import { withFleet } from '../fleet.ts';
import { warnIfHeldUp } from '../follow.ts';
import { formatBacklog, formatBacklogs } from '../print/backlog.ts';
import { print, printJson, warn } from '../print/terminal.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { suggest } from '../suggest.ts';

type Flags = SettingFlags & { json?: boolean };

export function list(flags: Flags): Promise<void> {
  return answer(flags, ({ backlogs }) => backlogs.list(), formatBacklogs);
}

export function status(name: string, flags: Flags): Promise<void> {
  const read = async (fleet: Fleet) => {
    const backlog = await fleet.backlogs.get(name);
    if (backlog.status === 'running') await warnIfHeldUp(fleet, backlog.agent);
    if (backlog.reason === 'budget') warn(await adviceAtCap(fleet, backlog, suggest(flags, 'backlog resume', [name])));
    return backlog;
  };
  return answer(flags, read, formatBacklog);
}

export function pause(name: string, flags: Flags): Promise<void> {
  const said = `Paused; calls in flight still end. To go on: ${suggest(flags, 'backlog resume', [name])}`;
  return answer(
    flags,
    ({ backlogs }) => backlogs.pause(name),
    () => [said],
  );
}

export function cancel(name: string, flags: Flags): Promise<void> {
  const inFlight = (usd: number): string =>
    `Calls worth up to ${dollars(usd)} are in flight until a worker stops them. In local mode, "stepherd dev" is one.`;
  const said = `Cancelled. To keep what it has done: ${suggest(flags, 'backlog export', [name, 'FILE'])}`;
  return answer(
    flags,
    ({ backlogs }) => backlogs.cancel(name),
    ({ reservedUsd }) => (reservedUsd > 0 ? [said, inFlight(reservedUsd)] : [said]),
  );
}

export function remove(name: string, flags: Flags): Promise<void> {
  const removed = ({ backlogs }: Fleet) => backlogs.remove(name).then(() => ({ name }));
  return answer(flags, removed, () => [`Removed "${name}", with its rows and runs.`]);
}

export async function exportTo(name: string, file: string, flags: Flags): Promise<void> {
  const write = async (fleet: Fleet) => exportBacklog(fleet, await fleet.backlogs.get(name), file);
  const written = await withFleet(readSettings(flags), write);
  if (flags.json) printJson(written);
}

async function answer<Result>(
  flags: Flags,
  ask: (fleet: Fleet) => Promise<Result>,
  format: (result: Result) => string[],
): Promise<void> {
  const result = await withFleet(readSettings(flags), ask);
  if (flags.json) printJson(result);
  else print(...format(result));
}
