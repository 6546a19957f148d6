import { withFleet } from '../fleet.ts';
import { print } from '../print/terminal.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

export async function resume(agent: string | undefined, flags: SettingFlags): Promise<void> {
  await withFleet(readSettings(flags), (fleet) => fleet.resume(agent));
  print(`Resumed ${agent ?? 'every agent'}.`);
}
