import { plain } from '../client/backlogs/template.ts';
import { StepherdError } from '../run/errors.ts';
import { faultAt, type Place } from './reader.ts';

export type Cell = string | number | boolean;

/** One record of a CSV file, or one row of a sheet. */
export interface Line {
  cells: Cell[];
  number: number;
}

/** How many lines that are not empty are looked at to find the header. */
export const HEAD_LINES = 200;

/** The line that names the columns. Only what is plainly a title is passed over, since a row skipped is a row lost. */
export function findHeader(head: Line[], expect: string[], place: Place): Line {
  const [first, second, third] = head;
  if (!first) throw new StepherdError('invalid', 'There is no header and no row: a backlog needs at least one.');
  const unsure = (line: Line, other: Line): StepherdError =>
    faultAt(
      place(line.number),
      `this could be the header, or a title above the header at ${place(other.number)}. ` +
        'Delete the title, or name a column in the goal or as the id column.',
    );

  const width = commonest(head.map(reach));
  const wide = head.find((line) => reach(line) >= width && (width === 1 || !isRemark(line))) ?? first;
  const above = head.slice(0, head.indexOf(wide));
  if (countExpected(wide, expect) === expect.length && expect.length > 0) return wide;
  const named = head.find((line) => expect.length > 0 && countExpected(line, expect) === expect.length);
  if (named) return named;

  if (width === 1 && reach(first) === 1 && second && third) {
    const standsApart = second.number > first.number + 1 && third.number === second.number + 1;
    if (standsApart && /\S\s+\S/.test(String(first.cells[0]))) throw unsure(first, second);
  }

  const followsGap = wide.number > (above.at(-1)?.number ?? 0) + 1;
  const narrow = above.find((line) => filled(line).length > 1 && !isRemark(line));
  if (!narrow || (followsGap && couldName(wide))) return wide;
  if (couldName(wide) && narrow.cells.length >= reach(wide)) throw unsure(narrow, wide);
  return narrow;
}

export function countExpected({ cells }: Line, expect: string[]): number {
  return expect.filter((name) => cells.some((cell) => plain(String(cell)) === plain(name))).length;
}

export function isBlank(cell: Cell | undefined): boolean {
  return cell === undefined || (typeof cell === 'string' && cell.trim() === '');
}

export function hasContent({ cells }: Line): boolean {
  return !cells.every(isBlank);
}

/** How many columns a line spans, up to its last cell with something in it. */
export function reach({ cells }: Line): number {
  return cells.findLastIndex((cell) => !isBlank(cell)) + 1;
}

/** The most frequent number; of several, the greatest. */
export function commonest(numbers: number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort(([a, timesA], [b, timesB]) => timesB - timesA || b - a)[0]?.[0] ?? 0;
}

function filled({ cells }: Line): string[] {
  return cells.filter((cell) => !isBlank(cell)).map((cell) => String(cell).trim());
}

/** Such as `# from the help desk`, or `Exported:` beside a date. */
function isRemark(line: Line): boolean {
  const [label = '', ...rest] = filled(line);
  return /^# \S+ /.test(label) || (rest.length === 1 && label.endsWith(':') && !rest[0]?.endsWith(':'));
}

function couldName(line: Line): boolean {
  return filled(line).every((text) => /\p{L}/u.test(text));
}
