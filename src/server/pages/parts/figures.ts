import { html } from 'hono/html';
import type { Usage } from '../../../run/run.ts';
import type { Markup } from './text.ts';

const WHOLE = new Intl.NumberFormat('en-US');
const CENTS = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });

export function number(amount: number): string {
  return WHOLE.format(amount);
}

export function plural(amount: number, noun: string): string {
  return `${number(amount)} ${amount === 1 ? noun : `${noun}s`}`;
}

export function money(usd: number | null): string {
  if (usd === null) return 'price unknown';
  return usd > 0 && usd < 1 ? `$${usd.toFixed(4)}` : CENTS.format(usd);
}

export function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}

export function elapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** In UTC, which the browser rewrites as "5 min ago", or with `clock` as its own time of day. */
export function time(iso: string, style: 'relative' | 'clock' = 'relative'): Markup {
  const utc = `${iso.slice(0, 19).replace('T', ' ')} UTC`;
  return html`<time datetime="${iso}" title="${utc}" data-style="${style}">${utc}</time>`;
}

/** The API counts cached input apart from the rest. */
export function allInput(usage: Usage): number {
  return usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
}

export function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
