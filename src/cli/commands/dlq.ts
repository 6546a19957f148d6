import { StepherdError } from '../../base/errors.ts';
import { ago, plural } from '../../base/figures.ts';
import type {
  BulkResult,
  DeadLetterFilter,
  DeadLetterGroup,
  RedriveOptions,
  Selection,
} from '../../client/dead-letters.ts';
import { withFleet } from '../fleet.ts';
import { warnIfHeldUp } from '../follow.ts';
import { printBulk } from '../print/bulk.ts';
import { note, paint, print, printJson } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

type Flags = SettingFlags & { json?: boolean };

export async function list(flags: Flags & DeadLetterFilter): Promise<void> {
  const { agent, reason } = flags;
  const groups = await withFleet(readSettings(flags), (fleet) => fleet.deadLetters.groups({ agent, reason }));
  if (flags.json) return printJson(groups);
  if (groups.length === 0) return print(agent || reason ? 'No dead letters match.' : 'There are no dead letters.');

  print(groups.map(formatGroup).join('\n\n'));
  const redrivable = groups.find((group) => !needsResending(group));
  if (redrivable)
    note(`\nOnce a cause is fixed: stepherd dlq redrive --agent ${redrivable.agent} --reason ${redrivable.reason}`);
  const rejected = groups.find(needsResending);
  if (rejected)
    note(`\nCorrect a rejected goal and send it again. Then: stepherd dlq remove --reason ${rejected.reason}`);
}

export async function redrive(ids: string[], flags: Flags & Selection & RedriveOptions): Promise<void> {
  const selection = selectionOf(ids, flags);
  await withFleet(readSettings(flags), async (fleet) => {
    const result = await fleet.deadLetters.redrive({ ...selection, restart: flags.restart, maxUsd: flags.maxUsd });
    report(result, flags, flags.restart ? ['Restarted', 'restart'] : ['Redrove', 'redrive']);

    // The id of a goal's or a webhook's dead letter names no run.
    const [first] = result.ids;
    const run = first && !result.dryRun && (await fleet.runs.find(first));
    if (run) await warnIfHeldUp(fleet, run.agent);
  });
}

export async function remove(ids: string[], flags: Flags & Selection): Promise<void> {
  const selection = selectionOf(ids, flags);
  const result = await withFleet(readSettings(flags), (fleet) => fleet.deadLetters.remove(selection));
  report(result, flags, ['Removed', 'remove']);
}

/** A redrive sends the same data again, which helps a rejected goal only if a crash, not its data, was the cause. */
function needsResending({ sample, reason }: DeadLetterGroup): boolean {
  return sample.kind === 'goal' && reason !== 'crash_loop';
}

function formatGroup({ agent, reason, count, firstSeen, lastSeen, sample }: DeadLetterGroup): string {
  return [
    `${paint('bold', agent)}  ${paint('red', reason)}  ${plural(count, 'dead letter')}`,
    paint('dim', `  first seen ${ago(firstSeen)}, last seen ${ago(lastSeen)}`),
    `  ${paint('cyan', oneLine(sample.id, Number.POSITIVE_INFINITY))}  ${oneLine(sample.message, 300)}`,
    ...(sample.preview ? [paint('dim', `  ${oneLine(sample.preview, 300)}`)] : []),
  ].join('\n');
}

function selectionOf(ids: string[], { agent, reason, all, limit, dryRun }: Selection): Selection {
  if (ids.length > 0 || agent || reason || all)
    return { ids: ids.length > 0 ? ids : undefined, agent, reason, all, limit, dryRun };
  throw new StepherdError('invalid', 'Say which dead letters: give their ids, --agent, --reason or --all.');
}

function report(result: BulkResult, { json }: Flags, [did, wouldDo]: [string, string]): void {
  if (json) printJson(result);
  else printBulk(result.dryRun ? `Would ${wouldDo}` : did, 'dead letter', result.count, result.ids);
}
