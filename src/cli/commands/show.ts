import { StepherdError } from '../../base/errors.ts';
import type { Fleet } from '../../client/fleet.ts';
import { withFleet } from '../fleet.ts';
import { print, printJson } from '../print/terminal.ts';
import { formatTimeline } from '../print/timeline.ts';
import { formatTree } from '../print/tree.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { formatPending } from '../suggest.ts';

export async function show(id: string, flags: SettingFlags & { json?: boolean; calls?: boolean }): Promise<void> {
  await withFleet(readSettings(flags), async (fleet) => {
    const run = await fleet.get(id).catch((error) => explainAbsence(fleet, id, error));
    if (flags.json) return printJson(flags.calls ? await fleet.calls(id) : run);
    const tree = await fleet.tree(id);
    const story = formatTimeline(tree.run, await fleet.timeline(id));
    print([...story, ...formatTree(tree), ...formatPending(tree.run, flags)].join('\n'));
  });
}

async function explainAbsence(fleet: Fleet, id: string, error: StepherdError): Promise<never> {
  const rejected = error.code === 'not_found' && (await fleet.runs.findRejectedGoal(id));
  if (!rejected) throw error;
  const where = `It is the dead letter ${rejected.id}: see "stepherd dlq list --reason ${rejected.reason}".`;
  throw new StepherdError(
    'not_found',
    `The goal ${JSON.stringify(id)} was rejected, so it has no run. ${where} ${rejected.message}`,
  );
}
