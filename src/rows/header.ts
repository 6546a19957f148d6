import { StepherdError } from '../base/errors.ts';
import { plain } from '../client/backlogs/template.ts';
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
  if (head.length === 0) throw new StepherdError('invalid', 'There is no header and no row: a backlog needs both.');
  const likely = headerByShape(head);
  const named = [likely, ...head].reduce((best, line) =>
    countExpected(line, expect) > countExpected(best, expect) ? line : best,
  );
  if (countExpected(named, expect) > 0) return named;

  const rival = rivalOf(likely, head);
  if (!rival) return likely;
  const [upper, lower] = [likely.number, rival.number].sort((a, b) => a - b).map(place);
  throw faultAt(
    upper as string,
    `this could be the header, or a title above the header at ${lower}. ` +
      'Delete the title, or name a column in the goal or as the id column.',
  );
}

/** The first line as wide as the table, unless a line above it is no title. */
function headerByShape(head: Line[]): Line {
  const afterTitles = head.slice(head.findIndex((line) => reach(line) > 1));
  const isTable = afterTitles.length > 1 && afterTitles.every((line) => reach(line) > 1);
  const width = commonest((isTable ? afterTitles : head).map(reach));
  const wide = head.find((line) => reach(line) >= width && !isRemark(line)) ?? (head[0] as Line);
  const above = head.slice(0, head.indexOf(wide));
  const isTitle = (line: Line): boolean =>
    filled(line).length === 1 ||
    isRemark(line) ||
    (couldName(wide) && (!couldName(line) || isProse(line) || !adjoins(above.at(-1), wide)));
  return above.find((line) => !isTitle(line)) ?? wide;
}

/** Another line with as good a claim to be the header. */
function rivalOf(header: Line, head: Line[]): Line | undefined {
  const index = head.indexOf(header);
  const [next, ...rest] = head.slice(index + 1);
  // One column whose cells have commas looks like two columns under a title.
  if (isProse(header) && adjoins(head[index - 1], header)) return head[0];
  if (!next || !couldName(next)) return undefined;

  const fillsGaps = next.cells.some((cell, column) => !isBlank(cell) && header.cells[column] === '');
  if (fillsGaps && rest.length > 0 && !rest.some(couldName)) return next;
  const isHeading = reach(header) === 1 && /\S\s+\S/.test(String(header.cells[0]));
  return isHeading && !adjoins(header, next) && adjoins(next, rest[0]) ? next : undefined;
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

/** Such as `Exported:` beside a date. */
function isRemark(line: Line): boolean {
  const [label = '', ...rest] = filled(line);
  return rest.length === 1 && label.endsWith(':') && !rest[0]?.endsWith(':');
}

function couldName(line: Line): boolean {
  return filled(line).every((text) => /\p{L}/u.test(text));
}

/** A sentence that was split at its commas. */
function isProse({ cells }: Line): boolean {
  const [first, ...rest] = cells.filter((cell) => !isBlank(cell)).map(String);
  return rest.length > 0 && !first?.endsWith(' ') && rest.every((text) => /^ \S/.test(text));
}

function adjoins(upper: Line | undefined, lower: Line | undefined): boolean {
  return upper !== undefined && upper.number + 1 === lower?.number;
}
