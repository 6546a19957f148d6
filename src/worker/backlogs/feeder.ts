import { countRows, countWaiting, usdPerRow } from '../../client/backlogs/forecast.ts';
import { goalOf } from '../../client/backlogs/template.ts';
import { enqueue } from '../../client/goals.ts';
import { BATCH_DISCOUNT } from '../../model/batches.ts';
import { type RowCounts, rowRunId } from '../../run/backlog.ts';
import { type BacklogRecord, noteFindings } from '../../store/backlogs/record.ts';
import { inLots, markStarted, readIds, readRows } from '../../store/backlogs/rows.ts';
import { windowFor } from '../../store/limits/groups.ts';
import { RedisFull } from '../../store/redis/faults.ts';
import type { Store } from '../../store/store.ts';

const FIRST_ROWS = 5;
// One row may be too large for what is left of the cap. With this many, it is spent, or the fleet's daily one is.
const MOST_UNAFFORDABLE = 5;
const STARTED_AT_ONCE = 500;
const BATCH_WINDOW = 100_000;
// Rows differ, and one that cannot reserve its call waits for the next batch.
const MARGIN = 1.03;

/** Makes runs of the next rows, as far as the window and the cap allow. Says whether it made any progress. */
export async function feed(store: Store, backlog: BacklogRecord, slots: number): Promise<boolean> {
  const rows = countRows(backlog);
  if (await advanceStage(store, backlog, rows)) return true;
  if (rows.notStarted === 0) return false;

  const affordable = countWaiting(backlog, 'budget') < MOST_UNAFFORDABLE ? rowsAffordable(backlog, rows) : 0;
  const short = affordable <= 0 && rows.underWay === 0;
  if (short !== backlog.short) await noteFindings(store, backlog, { short: short ? 1 : 0 });

  const room = Math.min(roomInWindow(backlog, rows, slots), affordable, rows.notStarted, STARTED_AT_ONCE);
  const ids = room > 0 ? await readIds(store, 'unfed', backlog.name, 0, room) : [];
  let startedAny = false;
  for await (const lot of inLots(store, backlog, ids)) {
    if (!(await feedRows(store, backlog, lot))) break;
    startedAny = true;
  }
  return startedAny;
}

async function feedRows(store: Store, backlog: BacklogRecord, ids: string[]): Promise<boolean> {
  const { agent, goal, context } = backlog.recipe;
  const membership = { name: backlog.name, uid: backlog.uid, live: !backlog.tried || backlog.state === 'sampling' };
  const cells = await readRows(store, backlog, ids);
  const made = await Promise.all(
    ids.map((id, index) =>
      enqueueRow(
        store,
        { agent, context, id: rowRunId(backlog, id), goal: goalOf(cells[index] ?? {}, goal) },
        { row: { ...membership, id }, parsed: true },
      ),
    ),
  );
  await markStarted(store, { name: backlog.name, rowIds: ids.filter((_, index) => made[index]) });
  return made.includes(true);
}

/** False if the backlog has been stopped meanwhile, or the row must wait for room. */
async function enqueueRow(...args: Parameters<typeof enqueue>): Promise<boolean> {
  return enqueue(...args).then(
    () => true,
    (error) => {
      if (error.code === 'conflict') return error.fields.includes('id');
      if (!(error instanceof RedisFull)) throw error;
      args[0].outage.report(error);
      return false;
    },
  );
}

async function advanceStage(
  store: Store,
  backlog: BacklogRecord,
  { underWay, notStarted }: RowCounts,
): Promise<boolean> {
  const { state, started, sample, tried, live } = backlog;
  if (underWay > 0) return false;
  if (state === 'sampling' && (started >= sample || notStarted === 0)) {
    await noteFindings(store, backlog, {
      state: 'paused',
      reason: 'sampled',
      message: 'Its sample has run. Start or resume it to run the rest.',
    });
    return true;
  }
  // After a change of model there is no forecast, so the first rows run again as such.
  if (tried || started < FIRST_ROWS || (live.rows === 0 && started < backlog.resumed.ended + FIRST_ROWS)) return false;
  await noteFindings(store, backlog, { tried: 1 });
  return true;
}

/** One row alone, which also warms the cache; then a few; then the rest, a window at a time. */
function roomInWindow(
  backlog: BacklogRecord,
  { underWay, completed, failed, waiting }: RowCounts,
  slots: number,
): number {
  const { state, started, sample, tried, mode } = backlog;
  const most = state === 'sampling' ? sample - started : Number.POSITIVE_INFINITY;
  if (completed + failed + waiting === 0) return Math.min(1 - underWay, most);
  if (!tried) return underWay > 0 ? 0 : Math.min(started < FIRST_ROWS ? FIRST_ROWS - started : FIRST_ROWS, most);
  // New rows would keep taking the money that a begun one is waiting for.
  if (mode === 'live' && countWaiting(backlog, 'cap_in_use') > 0) return 0;
  return Math.min((mode === 'batch' ? BATCH_WINDOW : windowFor(slots)) - underWay, most);
}

/** A row is begun only if the cap can also finish it, and all those that have been begun. */
function rowsAffordable(backlog: BacklogRecord, { underWay, waiting, notStarted }: RowCounts): number {
  const { cap, live, mode, tried, endedUsd, reservationUsd = 0 } = backlog;
  const inBatch = mode === 'batch' && tried;
  // Until one has completed, the rows that wait for a person are taken to be half done.
  const guessUsd = waiting > 0 ? (2 * (cap.spentUsd - endedUsd)) / waiting : 0;
  const rowUsd = usdPerRow(backlog, inBatch ? 'batch' : 'live') ?? guessUsd;
  if (rowUsd <= 0) return Number.POSITIVE_INFINITY;

  // At its peak a row has paid for all its calls but the last, and has reserved that one at its worst case.
  const callUsd = rowUsd / Math.max(live.calls / (live.rows || 1), 1);
  const peakUsd = (rowUsd - callUsd + Math.max(reservationUsd * (inBatch ? BATCH_DISCOUNT : 1), callUsd)) * MARGIN;
  const rows = Math.floor((cap.maxUsd - cap.lostUsd - endedUsd) / peakUsd) - underWay - waiting;

  const shareLeft = 1 - (cap.spentUsd + cap.lostUsd) / cap.maxUsd;
  // Each batch can take an hour, so the last crumbs of a cap are not worth a long tail of tiny ones.
  if (inBatch && shareLeft < 0.03 && rows < notStarted) return 0;
  // Under a small cap, one more row is worth trying even if it may not finish.
  const canStillSpend = underWay + waiting - countWaiting(backlog, 'budget');
  return rows <= 0 && shareLeft > 0.04 && canStillSpend === 0 ? 1 : rows;
}
