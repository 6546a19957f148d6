import { html } from 'hono/html';
import type { Markup } from './text.ts';

/** In UTC, which the browser rewrites as "5 min ago", or with `clock` as its own time of day. */
export function time(iso: string, style: 'relative' | 'clock' = 'relative'): Markup {
  const utc = `${iso.slice(0, 19).replace('T', ' ')} UTC`;
  return html`<time datetime="${iso}" title="${utc}" data-style="${style}">${utc}</time>`;
}

export function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
