import { StepherdError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Row } from '../../run/backlog.ts';
import type { Recipe } from '../../store/backlogs/record.ts';
import { encodeRow, ROWS_AT_ONCE } from '../../store/backlogs/rows.ts';
import { serialise } from '../serialise.ts';
import { IdTable } from './id-table.ts';
import { cellOf, columnsNamedBy, findColumn, fingerprintOf, goalOf, textOf } from './template.ts';

export interface Source {
  rows: Iterable<Record<string, unknown>> | AsyncIterable<Record<string, unknown>>;
  /** The columns in order, where the rows' keys would not give it: JavaScript puts a name such as `2026` first. */
  columns?: string[];
  /** Where a row is in its file, such as `line 12`, for messages. Default: its place among the rows. */
  placeOf?(row: Record<string, unknown>): string | undefined;
  /** Only this many rows are taken, though all are checked. */
  limit?: number;
}

const MOST_ID_CHARS = 180;
const MADE_ID_CHARS = 16;
const STAGED_CHARS_AT_ONCE = 1_000_000;

export interface Checked {
  id: string;
  row: Row;
  json: string;
  place: string;
}

/** Gives each row its id, and refuses the first that could not become a run. */
export class RowChecker {
  readonly columns: string[];
  readonly #recipe: Recipe;
  readonly #source: Source;
  readonly #seenColumns: Set<string>;
  /** Each id, and which row had it. */
  readonly #ids = new IdTable();
  /** For rows that occur more than once, how often so far. */
  readonly #copies = new IdTable();
  #empty?: StepherdError;

  constructor(recipe: Recipe, source: Source, known: string[] = []) {
    this.#recipe = recipe;
    this.#source = source;
    this.#seenColumns = new Set(source.columns);
    this.columns = [...known];
    for (const name of this.#seenColumns) this.#addColumn(name);
    if (source.columns) this.#checkColumns();
  }

  async *chunks(): AsyncGenerator<Checked[]> {
    let chunk: Checked[] = [];
    let chars = 0;
    for await (const given of this.#source.rows) {
      const checked = this.#check(given);
      if (!this.took(checked.id)) continue;
      chunk.push(checked);
      chars += checked.json.length;
      if (chunk.length < ROWS_AT_ONCE && chars < STAGED_CHARS_AT_ONCE) continue;
      yield chunk;
      [chunk, chars] = [[], 0];
    }
    yield chunk;
  }

  took(id: string): boolean {
    return (this.#ids.get(id) ?? Number.NaN) <= (this.#source.limit ?? Number.POSITIVE_INFINITY);
  }

  finish(): void {
    if (this.#ids.size === 0) throw new StepherdError('invalid', 'There are no rows: a backlog needs at least one.');
    this.#checkColumns();
    // An empty goal is reported last: a misspelt column also makes every goal empty, and is the more useful error.
    if (this.#empty) throw this.#empty;
  }

  #check(given: Record<string, unknown>): Checked {
    const number = this.#ids.size + 1;
    const isObject = typeof given === 'object' && given !== null && !Array.isArray(given);
    const place = (isObject && this.#source.placeOf?.(given)) || `row ${number}`;
    const refuse = (fault: string, code: 'invalid' | 'too_large' = 'invalid'): StepherdError =>
      new StepherdError(code, `At ${place}: ${fault} Nothing was added.`);
    if (!isObject) throw refuse('expected an object, with a field for each column.');

    let row = given as Row;
    const isReadFromText = this.#source.placeOf !== undefined;
    try {
      const json = serialise('row', given, LIMITS.goalBytes, { parsed: isReadFromText });
      if (Object.values(given).some((cell) => cell !== null && typeof cell !== 'string' && typeof cell !== 'number'))
        row = JSON.parse(json);
      const goal = goalOf(row, this.#recipe.goal);
      if (typeof goal === 'string' && !/\S/.test(goal))
        this.#empty ??= refuse('the goal is empty. Fill the row in, or delete it.');
      if (typeof goal === 'string' && goal.length > LIMITS.goalBytes / 3) serialise('goal', goal, LIMITS.goalBytes);
    } catch (error) {
      throw refuse((error as Error).message, (error as StepherdError).code === 'too_large' ? 'too_large' : 'invalid');
    }
    for (const name in row) if (!this.#seenColumns.has(name)) this.#addColumn(name);

    const id = this.#idOf(row, refuse);
    this.#ids.set(id, number);
    return { id, row, json: encodeRow(row, this.columns), place };
  }

  #idOf(row: Row, refuse: (fault: string) => StepherdError): string {
    const { idColumn } = this.#recipe;
    if (idColumn === undefined) {
      const cells = fingerprintOf(row).slice(0, MADE_ID_CHARS);
      if (!this.#ids.get(cells)) return cells;
      const copy = (this.#copies.get(cells) ?? 1) + 1;
      this.#copies.set(cells, copy);
      return `${cells}.${copy}`;
    }

    const cell = cellOf(row, idColumn);
    if (cell === undefined) this.#checkColumns([idColumn]);
    const id = textOf(cell).trim().toWellFormed();
    if (id === '') throw refuse(`the id in "${idColumn}" is empty. Give every row one, or leave the id column out.`);
    if (id.length > MOST_ID_CHARS)
      throw refuse(`the id is longer than ${MOST_ID_CHARS} characters. Is "${idColumn}" the right column?`);
    const first = this.#ids.get(id);
    if (first)
      throw refuse(`the id ${JSON.stringify(id)} is a duplicate: data row ${first} has it too. Make the ids unique.`);
    return id;
  }

  #addColumn(name: string): void {
    this.#seenColumns.add(name);
    if (findColumn(this.columns, name) === undefined || this.#isAmbiguous(name)) this.columns.push(name);
  }

  /** Two columns of this file differ only in letter case or spacing, so both are kept. */
  #isAmbiguous(name: string): boolean {
    return !this.columns.includes(name) && this.#seenColumns.has(findColumn(this.columns, name) as string);
  }

  #checkColumns(wanted = [...columnsNamedBy(this.#recipe.goal), this.#recipe.idColumn ?? []].flat()): void {
    const seen = [...this.#seenColumns];
    const missing = wanted.find((column) => findColumn(seen, column) === undefined);
    if (missing === undefined) return;
    const message = `The rows have no column ${JSON.stringify(missing)}. They have: ${seen
      .slice(0, 50)
      .map((name) => JSON.stringify(name))
      .join(', ')}. Nothing was added.`;
    throw new StepherdError('invalid', message, { fields: [missing] });
  }
}
