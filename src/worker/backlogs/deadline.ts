import { countRows, liveMs, rowsLeft, usdPerRow } from '../../client/backlogs/forecast.ts';
import { type BacklogRecord, noteFindings } from '../../store/backlogs/record.ts';
import type { Store } from '../../store/store.ts';
import { addRemark } from './remarks.ts';

const LONGEST_MARGIN_MS = 30 * 60_000;
const CAP_WINS = 'It may miss its deadline: live calls would finish in time, but its cap could not pay for them.';

/** Moves a backlog from batches to live calls while there is still time to cancel, collect and finish. */
export async function mindDeadline(store: Store, backlog: BacklogRecord, slots: number): Promise<void> {
  const { mode, finishBy, now, resumed, cap, endedUsd } = backlog;
  if (mode !== 'batch' || !finishBy || !backlog.tried) return;
  const left = rowsLeft(countRows(backlog));
  // A cancelled batch takes a while to end, and the forecast knows nothing of rate limits.
  const marginMs = Math.min((finishBy - resumed.at) * 0.3, LONGEST_MARGIN_MS);
  if (now + 2 * liveMs(backlog, left, slots) + marginMs < finishBy) return;

  const affordable = left * (usdPerRow(backlog, 'live') ?? 0) <= cap.maxUsd - cap.lostUsd - endedUsd;
  if (!affordable) return addRemark(store, backlog, CAP_WINS);
  await noteFindings(store, backlog, { mode: 'live' });
  await addRemark(store, backlog, 'It moved from batches to live calls, to meet its deadline.', CAP_WINS);
}
