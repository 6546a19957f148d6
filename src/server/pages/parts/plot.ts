import { html } from 'hono/html';
import type { Status } from '../../../run/run.ts';
import type { Markup } from './text.ts';

export interface Plot {
  title: string;
  headline: string;
  note: string;
  tone: Status;
  points: { at: string; value: number }[];
  format: (value: number) => string;
  /** The top of the scale. Default: the largest value. */
  top?: number;
  /** How long ago the first point was. */
  since: string;
}

const [STRIDE, BAR, HEIGHT] = [10, 7.5, 100];

/** Bars over time. Labels stay outside the SVG, which stretches to any width. */
export function plot({ title, headline, note, tone, points, format, since, ...scale }: Plot): Markup {
  const top = scale.top ?? Math.max(0, ...points.map(({ value }) => value));
  const width = points.length * STRIDE;
  const bars = points.map(({ at, value }, index) => {
    if (value === 0) return '';
    const height = Math.max(2, Math.round((HEIGHT * value) / top));
    const hint = `${new Date(at).toISOString().slice(11, 16)} UTC: ${format(value)}`;
    return html`<rect x="${index * STRIDE}" y="${HEIGHT - height}" width="${BAR}" height="${height}"><title>${hint}</title></rect>`;
  });
  return html`<figure class="card plot ${tone}">
    <figcaption><span class="label">${title}</span><strong>${headline}</strong><span class="quiet">${note}</span></figcaption>
    <p class="axis"><span>${top > 0 ? format(top) : '–'}</span></p>
    <svg viewBox="0 0 ${width} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}: ${headline} ${note}">
      <path d="M0 0H${width}M0 ${HEIGHT / 2}H${width}M0 ${HEIGHT}H${width}"/>${bars}
    </svg>
    <p class="axis"><span>${since} ago</span><span>now</span></p>
  </figure>`;
}
