import { plural } from '../../base/figures.ts';
import { print } from './terminal.ts';
import { oneLine } from './text.ts';

const MOST_SHOWN = 20;

/** Such as "Removed 30 dead letters:", and the first of their names. */
export function printBulk(verb: string, noun: string, total: number, names: string[]): void {
  const shown = names.slice(0, MOST_SHOWN).map((name) => `  ${oneLine(name, Number.POSITIVE_INFINITY)}`);
  const more = total > shown.length ? [`  and ${total - shown.length} more`] : [];
  print(`${verb} ${plural(total, noun)}${shown.length > 0 ? ':' : '.'}`, ...shown, ...more);
}
