/** Works out a backlog's status from its record, and forecasts its cost and duration. */
import type { Backlog, Forecast, Mode, Range, RowCounts } from '../../run/backlog.ts';
import { hasEnded, needsPerson, type Reason } from '../../run/run.ts';
import type { BacklogRecord } from '../../store/backlogs/record.ts';

// In a batch, the cache is best effort: the API's documentation says that 30% to 98% of requests hit it.
const BATCH_HITS: Range = { low: 0.3, likely: 0.65, high: 0.98 };
// Most batches end within an hour, and none takes more than a day.
const BATCH_MS: Range = { low: 60_000, likely: 3_600_000, high: 24 * 3_600_000 };
const ROWS_TO_TRUST = 20;
// About what a worker needs for a step, however quick the model.
const STEP_OVERHEAD_MS = 3;
const DEFAULT_SLOTS = 32;

/** `slots` is how many of its agent's steps the fleet can work on at once. */
export function describeBacklog(record: BacklogRecord, slots: number): Backlog {
  const { name, recipe, model, effort, mode, cap, columns, files } = record;
  const rows = countRows(record);
  const standing = standingOf(record, rows);
  const perRow = usdPerRow(record, mode);
  const paidUsd = cap.spentUsd + cap.lostUsd;
  const left = rowsLeft(rows);
  return {
    name,
    agent: recipe.agent,
    model: model ?? null,
    effort: effort ?? null,
    mode,
    ...standing,
    remark: record.remark ?? null,
    rows: standing.reason === 'budget' ? { ...rows, waiting: rows.waiting + rows.notStarted, notStarted: 0 } : rows,
    ...cap,
    projectedUsd:
      left === 0
        ? paidUsd
        : perRow === undefined
          ? null
          : Math.max(record.endedUsd + cap.lostUsd + left * perRow, paidUsd),
    timeLeftMs: standing.status === 'running' ? timeLeftMs(record, rows) : null,
    forecast: forecast(record, slots),
    batches: record.batchesSent,
    finishBy: record.finishBy ? new Date(record.finishBy).toISOString() : null,
    columns,
    files,
    createdAt: new Date(record.createdAt).toISOString(),
  };
}

export function countRows({ counts, total, started }: BacklogRecord): RowCounts {
  const rows = { total, completed: 0, failed: 0, waiting: 0, underWay: 0, notStarted: total - started };
  for (const { status, reason, count } of counts) {
    if (status === 'completed') rows.completed += count;
    else if (hasEnded({ status })) rows.failed += count;
    else if (needsPerson({ status, reason: reason as Reason })) rows.waiting += count;
    else rows.underWay += count;
  }
  return rows;
}

export function rowsLeft({ total, completed, failed }: RowCounts): number {
  return total - completed - failed;
}

export function countWaiting({ counts }: BacklogRecord, ...reasons: Reason[]): number {
  return counts.reduce(
    (sum, { status, reason, count }) => sum + (status === 'waiting' && reasons.includes(reason as Reason) ? count : 0),
    0,
  );
}

function standingOf(record: BacklogRecord, rows: RowCounts): Pick<Backlog, 'status' | 'reason' | 'message'> {
  const { state, reason = null, message = null } = record;
  const plain = { reason: null, message: null };
  if (state === 'loading' || state === 'cancelled') return { status: state, ...plain };
  if (rowsLeft(rows) === 0) return { status: 'finished', ...plain };
  if (state === 'paused') return { status: 'paused', reason, message };
  if (rows.underWay > 0) return { status: 'running', ...plain };

  if (rows.notStarted > 0 ? record.short : countWaiting(record, 'budget') > 0) {
    return {
      status: 'waiting',
      reason: 'budget',
      message: `Its cap of $${record.cap.maxUsd}, or the fleet's daily one, does not cover the rest.`,
    };
  }
  if (rows.notStarted > 0 || state === 'sampling') return { status: 'running', ...plain };
  const waitsFor = countWaiting(record, 'approval') > 0 ? 'approval' : 'outcome_unknown';
  return {
    status: 'waiting',
    reason: waitsFor,
    message: 'The rows that are left need a person: stepherd list --status waiting',
  };
}

/** The expected cost of one row in this mode. Undefined until a row has completed. */
export function usdPerRow({ live, batch }: BacklogRecord, mode: Mode): number | undefined {
  if (mode === 'batch' && batch.rows > 0 && (batch.rows >= ROWS_TO_TRUST || live.rows === 0))
    return batch.usd / batch.rows;
  if (live.rows === 0) return undefined;
  return (mode === 'live' ? live.usd : inBatch(live, BATCH_HITS.likely)) / live.rows;
}

function inBatch({ coldUsd, warmUsd }: BacklogRecord['live'], hits: number): number {
  return coldUsd + (warmUsd - coldUsd) * hits;
}

/** How long that many rows take live. */
export function liveMs({ live }: BacklogRecord, rows: number, slots: number): number {
  if (live.rows === 0) return 0;
  const waves = Math.ceil(rows / (slots || DEFAULT_SLOTS));
  return (waves * live.ms + rows * live.calls * STEP_OVERHEAD_MS) / live.rows;
}

function forecast(record: BacklogRecord, slots: number): Forecast | null {
  const { live, total } = record;
  if (live.rows === 0) return null;
  const mean = live.usd / live.rows;
  // Two standard errors of the mean; one row gives no spread to measure, and later rows always differ somewhat.
  const spread =
    live.rows > 1 ? Math.sqrt(Math.max(live.usdSquared - live.rows * mean ** 2, 0) / (live.rows - 1)) : mean / 2;
  const doubt = Math.min(Math.max((2 * spread) / Math.sqrt(live.rows) / (mean || 1), 0.05), 0.9);
  const around = (likely: number, low = likely, high = likely): Range => ({
    low: low * (1 - doubt),
    likely,
    high: high * (1 + doubt),
  });

  const batchUsd = total * (usdPerRow(record, 'batch') as number);
  const atHits = (hits: number): number =>
    record.batch.rows >= ROWS_TO_TRUST ? batchUsd : (total * inBatch(live, hits)) / live.rows;
  const rounds = Math.ceil(live.calls / live.rows);
  const ms = liveMs(record, total, slots);
  return {
    rows: live.rows,
    cheaper: batchUsd < total * mean ? 'batch' : 'live',
    live: { usd: around(total * mean), ms: around(ms, ms, 2 * ms) },
    batch: {
      usd: around(batchUsd, atHits(BATCH_HITS.high), atHits(BATCH_HITS.low)),
      ms: { low: rounds * BATCH_MS.low, likely: rounds * BATCH_MS.likely, high: rounds * BATCH_MS.high },
    },
  };
}

function timeLeftMs({ endings, resumed, now, mode, batch }: BacklogRecord, rows: RowCounts): number | null {
  const ended = endings - resumed.ended;
  if (ended <= 0 || (mode === 'batch' && batch.rows === 0)) return null;
  return Math.round((rowsLeft(rows) * (now - resumed.at)) / ended);
}
