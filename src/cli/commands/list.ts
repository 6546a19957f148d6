import { ago, dollars } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import { withFleet } from '../fleet.ts';
import { formatStatus } from '../print/event.ts';
import { formatTable } from '../print/table.ts';
import { note, print, printJson } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

type ListFlags = SettingFlags & NonNullable<Parameters<Fleet['list']>[0]> & { json?: boolean };

export async function list(flags: ListFlags): Promise<void> {
  const { agent, status, reason, limit, cursor } = flags;
  const page = await withFleet(readSettings(flags), (fleet) => fleet.list({ agent, status, reason, limit, cursor }));
  if (flags.json) return printJson(page);

  const rows = page.items.map((run) => [
    oneLine(run.id, Number.POSITIVE_INFINITY),
    run.agent,
    formatStatus(run),
    run.steps,
    dollars(run.costUsd),
    ago(run.updatedAt),
  ]);
  if (rows.length > 0) print(...formatTable(['run', 'agent', 'status', 'steps', 'cost', 'changed'], rows));
  else if (!page.cursor) print(agent || status || reason ? 'No runs match.' : 'There are no runs.');
  if (page.cursor) note(`For the next page, add --cursor ${page.cursor}`);
}
