import { html } from 'hono/html';
import { number } from '../../../base/figures.ts';
import type { DeadLetterGroup } from '../../../client/dead-letters.ts';
import type { View } from '../layout.ts';
import { control } from '../parts/control.ts';
import { time } from '../parts/figures.ts';
import { brief, type Markup } from '../parts/text.ts';
import { badge, empty, runLink } from '../parts/widgets.ts';
import { withQuery } from '../paths.ts';

export const deadLettersView: View = async (fleet) => {
  const groups = await fleet.deadLetters.groups();
  return {
    title: 'Dead letters',
    body: html`
      <header class="row"><h1>Dead letters</h1><p class="quiet">Fix the cause, then redrive. No finished write is repeated.</p></header>
      ${groups.length > 0 ? groups.map(groupCard) : empty('No dead letters', 'What fails is kept here, grouped by cause.')}`,
  };
};

function groupCard({ agent, reason, count, firstSeen, lastSeen, sample }: DeadLetterGroup): Markup {
  // `failedBy` limits the redrive to what the page shows, even if more runs fail before the click.
  const redrive = withQuery('/dead-letters/redrive', { agent, reason, limit: count, failedBy: lastSeen });
  const runs = withQuery('/runs', { agent, status: 'failed', reason });
  return html`<article class="card flagged failed stack">
    <header class="row">
      <h2><code>${reason}</code></h2>${badge('failed', number(count))}
      <p class="quiet">${agent === '-' ? 'no agent' : agent} · first ${time(firstSeen)} · last ${time(lastSeen)}</p>
      <form class="end" method="post" action="${redrive}">${control(`Redrive ${number(count)}`, { style: 'primary' })}</form>
    </header>
    <pre>${brief(sample.message, 2000)}</pre>
    ${
      sample.kind === 'run'
        ? html`<p class="quiet">The latest is ${runLink(sample.id)} · <a href="${runs}">List these runs</a></p>`
        : html`<div><p class="label">The latest ${sample.kind}</p><pre>${brief(sample.preview ?? '', 2000)}</pre></div>`
    }
  </article>`;
}
