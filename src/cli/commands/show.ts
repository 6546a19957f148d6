import { withFleet } from '../fleet.ts';
import { print, printJson } from '../print/terminal.ts';
import { formatTimeline } from '../print/timeline.ts';
import { formatTree } from '../print/tree.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { formatPending } from '../suggest.ts';

export async function show(id: string, flags: SettingFlags & { json?: boolean; calls?: boolean }): Promise<void> {
  await withFleet(readSettings(flags), async (fleet) => {
    if (flags.json) return printJson(await (flags.calls ? fleet.calls(id) : fleet.get(id)));
    const tree = await fleet.tree(id);
    const story = formatTimeline(tree.run, await fleet.timeline(id));
    print([...story, ...formatTree(tree), ...formatPending(tree.run, flags)].join('\n'));
  });
}
