import { loadStringWidth } from '../../base/libraries.cjs';
import { paint } from './terminal.ts';

/** Columns with no borders, which `grep` and `cut` can read. Cells must have been cleaned, and be one line each. */
export function formatTable(head: string[], rows: (string | number)[][]): string[] {
  const lines = [head.map((name) => name.toUpperCase()), ...rows.map((row) => row.map(String))];
  const widths = head.map((_, column) => lines.reduce((most, cells) => Math.max(most, widthOf(cells[column])), 0));
  return lines.map((cells, line) => {
    const padded = widths.map((width, column) => {
      const cell = cells[column] ?? '';
      const shown = line === 0 ? paint('bold', cell) : cell;
      const padding = ' '.repeat(width - widthOf(cell));
      return typeof rows[0]?.[column] === 'number' ? padding + shown : shown + padding;
    });
    return padded.join('  ').trimEnd();
  });
}

/** In a terminal's columns. The library knows colours, emoji and wide characters, but is slow. */
function widthOf(text = ''): number {
  return /^[ -~]*$/.test(text) ? text.length : loadStringWidth()(text);
}
