import { withFleet } from '../fleet.ts';
import { note, print } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

export async function purge(id: string, flags: SettingFlags): Promise<void> {
  await withFleet(readSettings(flags), (fleet) => fleet.purge(id));
  print(`Purged ${oneLine(id, 256)}.`);
  note("Redis's own files keep the old bytes until they are rewritten, as by BGREWRITEAOF.");
}
