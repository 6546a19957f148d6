import { type Cell, findHeader, isBlank, type Line, reach } from './header.ts';
import { Names } from './names.ts';
import { faultAt, type Numbered, type Place } from './reader.ts';

/** Turns the lines of a CSV file or a sheet into rows, by the names in its header. */
export class Table {
  readonly columns: string[];
  readonly header: Line;
  readonly #names: string[];
  /** A column with no name and nothing in it is a margin, not a column, until a cell turns up in it. */
  readonly #isMargin: boolean[];
  readonly #place: Place;

  constructor(head: Line[], expect: string[], place: Place) {
    this.#place = place;
    this.header = findHeader(head, expect, place);
    this.#names = nameColumns(this.header.cells);
    const table = head.slice(head.indexOf(this.header));
    this.#isMargin = this.#names.map((_, index) => table.every(({ cells }) => isBlank(cells[index])));
    this.columns = this.#names.filter((_, index) => !this.#isMargin[index]);
  }

  rowsOf(lines: Line[]): Numbered[] {
    return lines
      .filter((line) => line.number > this.header.number)
      .map((line) => ({ row: Object.fromEntries(this.#entriesOf(line)), line: line.number }));
  }

  #entriesOf(line: Line): [string, Cell][] {
    if (reach(line) > this.#names.length)
      throw faultAt(
        this.#place(line.number),
        `there are ${reach(line)} cells, but the header at ${this.#place(this.header.number)} has ` +
          `${this.#names.length}. Put quotes round a cell that holds the separator, correct the header, or delete a title above it.`,
      );
    return this.#names
      .map((name, index): [string, Cell] => [name, line.cells[index] ?? ''])
      .filter(([, cell], index) => !this.#isMargin[index] || !isBlank(cell));
  }
}

/** A blank name becomes `column 3`, and a second `Note` becomes `Note 2`, so that no cell hides another. */
function nameColumns(cells: Cell[]): string[] {
  const given = cells.map((cell) => String(cell).trim());
  const names = new Names(given);
  const seen = new Map<string, number>();
  return given.map((name, index) => {
    if (name === '') return names.take((attempt) => `column ${index + 1}${attempt ? ` ${attempt + 1}` : ''}`);
    const copies = seen.get(name) ?? 0;
    seen.set(name, copies + 1);
    return copies === 0 ? name : names.take((attempt) => `${name} ${copies + 1 + attempt}`);
  });
}
