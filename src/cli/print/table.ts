import Table from 'cli-table3';
import { paint } from './terminal.ts';

const EDGES = ['top', 'bottom', 'left', 'right'].flatMap((edge) => [
  edge,
  `${edge}-mid`,
  `${edge}-left`,
  `${edge}-right`,
]);
const NO_LINES = { ...Object.fromEntries(EDGES.map((edge) => [edge, ''])), mid: '', 'mid-mid': '', middle: '  ' };

/** Columns with no borders, which `grep` and `cut` can read. Cells must have been cleaned. */
export function formatTable(head: string[], rows: (string | number)[][]): string[] {
  const table = new Table({
    head: head.map((name) => paint('bold', name.toUpperCase())),
    colAligns: head.map((_, column) => (typeof rows[0]?.[column] === 'number' ? 'right' : 'left')),
    chars: NO_LINES,
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
  });
  table.push(...rows);
  return table
    .toString()
    .split('\n')
    .map((line) => line.trimEnd());
}
