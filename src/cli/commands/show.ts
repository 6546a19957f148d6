import { print, printJson } from '../print/terminal.ts';
import { formatTimeline } from '../print/timeline.ts';
import { withFleet } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

export async function show(id: string, flags: SettingFlags & { json?: boolean; calls?: boolean }): Promise<void> {
  await withFleet(readSettings(flags), async (fleet) => {
    if (flags.json) printJson(await (flags.calls ? fleet.calls(id) : fleet.get(id)));
    else print(formatTimeline(await fleet.get(id), await fleet.timeline(id)).join('\n'));
  });
}
