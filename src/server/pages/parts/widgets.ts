import { html } from 'hono/html';
import type { Run, Status } from '../../../run/run.ts';
import { runPath } from '../paths.ts';
import { type Markup, name } from './text.ts';

/** A status's name doubles as the name of its colour. */
export function badge(tone: Status, label: string | Markup = tone): Markup {
  return html`<span class="badge ${tone}">${label}</span>`;
}

export function standing({ status, reason }: Pick<Run, 'status' | 'reason'>): Markup {
  const addsNothing = reason === null || reason === 'end_turn' || reason === 'cancelled';
  return html`${badge(status)}${!addsNothing && html` <code class="quiet">${reason}</code>`}`;
}

export function runLink(id: string): Markup {
  return html`<a class="id" href="${runPath(id)}">${name(id)}</a>`;
}

/** A heading that starts with "#" is that of a column of figures. */
export function table(headings: string[], rows: (string | Markup)[][]): Markup {
  const kinds = headings.map((heading) => (heading.startsWith('#') ? 'figure' : 'words'));
  return html`<div class="card scrolls"><table>
    <thead><tr>${headings.map((heading, at) => html`<th class="${kinds[at]}">${heading.replace('#', '')}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${row.map((cell, at) => html`<td class="${kinds[at]}">${cell}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

export function totals(id: string, figures: Record<string, string>): Markup {
  return html`<dl id="${id}" class="card totals">${Object.entries(figures).map(
    ([label, figure]) => html`<div><dt class="label">${label}</dt><dd>${figure}</dd></div>`,
  )}</dl>`;
}

export function empty(title: string, hint: string | Markup): Markup {
  return html`<div class="card empty"><strong>${title}</strong><p class="quiet">${hint}</p></div>`;
}

/** Links by their labels, less those that lead nowhere. */
export function pager(links: Record<string, string | false | null | undefined>): Markup {
  const shown = Object.entries(links).filter(([, path]) => path);
  return html`${
    shown.length > 0 &&
    html`<nav class="pager">${shown.map(([label, path]) => html`<a class="button" href="${path}">${label}</a>`)}</nav>`
  }`;
}
