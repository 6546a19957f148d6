import { type Backlog, type Row, type RowResult, rowRunId } from '../../run/backlog.ts';
import type { BacklogRecord } from '../../store/backlogs/record.ts';
import { inLots, readIds, readRows } from '../../store/backlogs/rows.ts';
import type { Store } from '../../store/store.ts';
import type { RunReader } from '../reader.ts';
import { describeBacklog } from './forecast.ts';
import { cellOf } from './template.ts';

const ROWS_A_READ = 500;

export async function* readResults(
  store: Store,
  reader: RunReader,
  record: BacklogRecord,
  first: number,
): AsyncGenerator<RowResult> {
  const backlog = describeBacklog(record, 0);
  for (let from = first; from < record.total; from += ROWS_A_READ) {
    const ids = await readIds(store, 'order', record.name, from, Math.min(ROWS_A_READ, record.total - from));
    for await (const lot of inLots(store, record, ids)) yield* await resultsOf(store, reader, record, backlog, lot);
  }
}

export async function resultsOf(
  store: Store,
  reader: RunReader,
  record: BacklogRecord,
  backlog: Backlog,
  ids: string[],
): Promise<RowResult[]> {
  const [rows, runs] = await Promise.all([readRows(store, record, ids), reader.endings(record, ids)]);
  const unrun = fateOfUnrun(backlog);
  return ids.map((id, index) => ({
    id,
    runId: rowRunId(record, id),
    cells: underColumns(rows[index] ?? {}, record.columns),
    ...(runs[index] ?? unrun),
  }));
}

function fateOfUnrun({ status, reason }: Backlog): Omit<RowResult, 'id' | 'runId' | 'cells'> {
  const blank = { message: null, costUsd: 0, output: null };
  if (status === 'cancelled') return { status, reason: 'cancelled', ...blank };
  if (reason === 'budget') return { status: 'waiting', reason, ...blank };
  return status === 'paused'
    ? { status: 'waiting', reason: 'paused', ...blank }
    : { status: 'queued', reason: null, ...blank };
}

/** A later file may have spelt its header in another letter case. */
function underColumns(row: Row, columns: string[]): Row {
  if (Object.keys(row).every((name) => columns.includes(name))) return row;
  return Object.fromEntries(columns.map((name) => [name, cellOf(row, name)]).filter(([, cell]) => cell !== undefined));
}
