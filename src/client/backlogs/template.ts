import { fingerprint, type Json } from '../../base/json.ts';
import type { Row } from '../../run/backlog.ts';

const PLACEHOLDER = /\{\{(.+?)\}\}/g;

/** A row's goal: the template with each `{{Column}}` filled in, or with no template the row itself. */
export function goalOf(row: Row, template: string | undefined): Json {
  return template === undefined ? row : template.replace(PLACEHOLDER, (_, column) => textOf(cellOf(row, column)));
}

export function columnsNamedBy(template = ''): string[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, column]) => (column as string).trim());
}

/** A column is found whatever its letter case and spacing, though an exact name wins. */
export function cellOf(row: Row, column: string): Json | undefined {
  if (Object.hasOwn(row, column)) return row[column];
  const name = findColumn(Object.keys(row), column);
  return name === undefined ? undefined : row[name];
}

export function findColumn(columns: string[], wanted: string): string | undefined {
  return columns.find((name) => name === wanted) ?? columns.find((name) => plain(name) === plain(wanted));
}

/** The same for a row in any file format and column order, and whether an empty cell is there or not. */
export function fingerprintOf(row: Row): string {
  const cells = Object.entries(row).map(([name, cell]) => [plain(name), textOf(cell)] as const);
  return fingerprint(JSON.stringify(cells.filter(([, text]) => text !== '').sort(([a], [b]) => (a < b ? -1 : 1))));
}

export function textOf(cell: Json | undefined): string {
  return typeof cell === 'object' && cell !== null ? JSON.stringify(cell) : String(cell ?? '');
}

/** A column's name with letter case and spacing evened out, for comparing. */
export function plain(name: string): string {
  return name.trim().replace(/\s+/g, ' ').toLowerCase().normalize();
}
