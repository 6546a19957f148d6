import { html } from 'hono/html';
import { dollars, number } from '../../../base/figures.ts';
import { flatten, type RunTree } from '../../../client/reader.ts';
import type { Markup } from './text.ts';
import { runLink, standing, table } from './widgets.ts';

/** A run and its sub-agents' runs, a row each; nothing for a run that has none. */
export function treeSection(tree: RunTree): Markup | false {
  const rows = flatten(tree).map(({ run, depth }) => [
    html`${depth > 0 && html`<span class="quiet" aria-hidden="true">${'\u2003'.repeat(2 * depth - 2)}└ </span>`}${runLink(run.id)}`,
    run.agent,
    standing(run),
    number(run.steps),
    dollars(run.costUsd),
  ]);
  return (
    rows.length > 1 &&
    html`<section id="tree" class="stack">
      <header class="row"><h2>Sub-agents</h2><p class="quiet">Each cost includes the ended runs under it.</p></header>
      ${table(['Run', 'Agent', 'Status', '#Steps', '#Cost'], rows)}
    </section>`
  );
}
