import { withFleet } from '../fleet.ts';
import { print, warn } from '../print/terminal.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

export async function pause(agent: string | undefined, flags: SettingFlags): Promise<void> {
  await withFleet(
    readSettings(flags),
    async (fleet) => {
      const { agents } = await fleet.status();
      await fleet.pause(agent);
      print(`Paused ${agent ?? 'every agent'}: steps under way finish, and goals are still accepted.`);
      // A misspelt name must not pass for a stopped agent.
      if (agent && !agents.some((known) => known.agent === agent)) {
        warn(`The agent "${agent}" has no runs and no worker: check its name in "stepherd status".`);
      }
    },
    { create: true },
  );
}

export async function resume(agent: string | undefined, flags: SettingFlags): Promise<void> {
  await withFleet(readSettings(flags), (fleet) => fleet.resume(agent));
  print(`Resumed ${agent ?? 'every agent'}.`);
}
