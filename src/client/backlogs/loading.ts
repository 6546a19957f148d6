/** Takes a backlog's rows in. All are checked, and staged, before any is added. */

import { StepherdError } from '../../base/errors.ts';
import { fingerprint } from '../../base/json.ts';
import { type Row, rowRunId } from '../../run/backlog.ts';
import {
  type BacklogRecord,
  createBacklog,
  noteFindings,
  type Recipe,
  readBacklog,
} from '../../store/backlogs/record.ts';
import { admitRows, inLots, ROWS_AT_ONCE, readIds, readRows, reorderRows, Staging } from '../../store/backlogs/rows.ts';
import type { Store } from '../../store/store.ts';
import type { RunReader } from '../reader.ts';
import { type Checked, RowChecker, type Source } from './row-checker.ts';
import { fingerprintOf } from './template.ts';

export async function loadRows(
  store: Store,
  reader: RunReader,
  name: string,
  recipe: Recipe,
  source: Source,
): Promise<void> {
  const existing = await readBacklog(store, name);
  if (existing) checkSameRecipe(existing, recipe);
  const checker = new RowChecker(recipe, source, existing?.columns);
  const [rows, order] = [new Staging(store), new Staging(store)];
  const stage = async (chunk: Checked[]): Promise<void> => {
    const fresh = existing ? await newOrChanged(store, reader, existing, chunk) : chunk;
    await rows.add(
      fresh.map(({ id }) => id),
      fresh.map(({ json }) => json),
    );
    if (existing) await order.add(chunk.map(({ id }) => id));
  };

  try {
    for await (const chunk of checker.chunks()) await stage(chunk);
    checker.finish();

    await createBacklog(store, name, recipe);
    const backlog = (await readBacklog(store, name)) as BacklogRecord;
    checkSameRecipe(backlog, recipe);
    if (backlog.columns.some((column, index) => column !== checker.columns[index])) {
      throw new StepherdError(
        'conflict',
        `Another command is adding rows to "${name}": try again when it has finished.`,
      );
    }
    await noteFindings(store, backlog, { columns: JSON.stringify(checker.columns) }, { always: true });
    await admitRows(store, backlog, rows);
    if (!existing) return;

    // The export follows the latest file, and then has the rows that are no longer in it.
    for (let from = 0; from < existing.total; from += ROWS_AT_ONCE) {
      await order.add(
        (await readIds(store, 'order', name, from, Math.min(ROWS_AT_ONCE, existing.total - from))).filter(
          (id) => !checker.took(id),
        ),
      );
    }
    await reorderRows(store, { name, staged: order.id });
  } finally {
    await Promise.all([rows.discard(), order.discard()]);
  }
}

function checkSameRecipe({ name, recipe, state }: BacklogRecord, wanted: Recipe): void {
  const advice = `use another name, or remove it first with: stepherd backlog remove ${name}`;
  if (state === 'cancelled') throw new StepherdError('conflict', `The backlog "${name}" was cancelled: ${advice}`);
  const fields = (['agent', 'goal', 'idColumn', 'context'] as const).filter(
    (field) => fingerprint([recipe[field]]) !== fingerprint([wanted[field]]),
  );
  if (fields.length === 0) return;
  throw new StepherdError(
    'conflict',
    `The backlog "${name}" was started with another ${fields.join(' and ')}: ${advice}`,
    { fields },
  );
}

async function newOrChanged(
  store: Store,
  reader: RunReader,
  backlog: BacklogRecord,
  chunk: Checked[],
): Promise<Checked[]> {
  const differs = (row: Row, before: Row): boolean =>
    JSON.stringify(row) !== JSON.stringify(before) && fingerprintOf(row) !== fingerprintOf(before);
  const fresh: Checked[] = [];
  const changed: Checked[] = [];
  let index = 0;
  const ids = chunk.map(({ id }) => id);
  for await (const lot of inLots(store, backlog, ids)) {
    for (const before of await readRows(store, backlog, lot)) {
      const given = chunk[index++] as Checked;
      if (!before) fresh.push(given);
      else if (differs(given.row, before)) changed.push(given);
    }
  }
  const runs = await Promise.all(changed.map(({ id }) => reader.find(rowRunId(backlog, id))));
  const begun = changed.filter((_, index) => runs[index]);
  if (begun.length === 0) return [...changed, ...fresh];

  const which = begun
    .slice(0, 5)
    .map(({ id, place }) => `${place} (id ${JSON.stringify(id)})`)
    .join(', ');
  const message = `Some rows have changed since they were run: ${which}${begun.length > 5 ? ' and more' : ''}. Nothing was added. Give them new ids, or put them back as they were; "backlog resume" goes on without the file.`;
  throw new StepherdError('conflict', message);
}
