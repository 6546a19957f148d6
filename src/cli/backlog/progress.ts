import { createLogUpdate } from 'log-update';
import { duration } from '../../base/figures.ts';
import type { Backlog } from '../../run/backlog.ts';
import { formatBar, formatMoney, formatRows } from '../print/backlog.ts';
import { tell, warn } from '../print/terminal.ts';

const FIRST_GAP_MS = 2000;
const LONGEST_GAP_MS = 60_000;

/** A bar on a terminal. Elsewhere, a line when something has changed, less and less often, so that a night's log is short. */
export class Progress {
  readonly #bar = process.stderr.isTTY ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  #gapMs = FIRST_GAP_MS;
  #last = { at: Number.NEGATIVE_INFINITY, figures: '' };

  show(backlog: Backlog): void {
    const [rows, money] = [formatRows(backlog), formatMoney(backlog)];
    const left = backlog.timeLeftMs === null ? '' : ` · ${duration(Math.max(backlog.timeLeftMs, 1000))} left`;
    if (this.#bar) this.#bar(`${formatBar(backlog)}${left}\n${rows}\n${money}`);
    else this.#log(`${rows} · ${money}`, left);
  }

  warn(text: string): void {
    this.clear();
    warn(text);
  }

  clear(): void {
    this.#bar?.clear();
  }

  #log(figures: string, left: string): void {
    const at = performance.now();
    if (figures === this.#last.figures || at - this.#last.at < this.#gapMs) return;
    tell(figures + left);
    this.#last = { at, figures };
    this.#gapMs = Math.min(this.#gapMs * 1.5, LONGEST_GAP_MS);
  }
}
