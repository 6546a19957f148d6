import { html } from 'hono/html';
import { z } from 'zod';
import { plural } from '../../../base/figures.ts';
import { readFields } from '../input.ts';
import type { View } from '../layout.ts';
import { DECISION_KINDS, decisionCard } from '../parts/decision.ts';
import { sum } from '../parts/figures.ts';
import { type Markup, name } from '../parts/text.ts';
import { empty, pager, runLink } from '../parts/widgets.ts';
import { withQuery } from '../paths.ts';

const RUNS_A_SECTION = 20;

const querySchema = z.object({
  reason: z.enum(DECISION_KINDS.map(({ reason }) => reason)).optional(),
  cursor: z.string().optional(),
});

/** It never refreshes by itself: another call could slide under a pointer that is about to approve. */
export const inboxView: View = async (fleet, request, role) => {
  const { reason: only, cursor } = readFields(querySchema, request.query);
  const sections = await Promise.all(
    DECISION_KINDS.filter(({ reason }) => !only || reason === only).map(async ({ reason, title, hint }) => {
      const page = await fleet.list({ status: 'waiting', reason, limit: RUNS_A_SECTION, cursor });
      // A sub-agent's call also shows on every run above it.
      const cards = page.items.flatMap((run) =>
        run.pending
          .filter(({ runId }) => !runId)
          .map((call) => decisionCard(run, call, role === 'operator' ? runLink(run.id) : name(run.id))),
      );
      if (cards.length === 0 && !page.cursor) return false;
      return html`<header class="row"><h2>${title}</h2><p class="quiet">${hint}</p></header>
        ${cards}
        ${pager({ Older: page.cursor && withQuery('/inbox', { reason, cursor: page.cursor }) })}`;
    }),
  );

  const { agents } = await fleet.status();
  const unfunded = sum(agents, ({ waiting }) => waiting.budget ?? 0);

  return {
    title: 'Inbox',
    body: html`<h1>Inbox</h1>${unfunded > 0 && budgetNotice(unfunded, role === 'operator')}${
      sections.some(Boolean)
        ? sections
        : empty(
            unfunded > 0 ? 'No call waits for you' : 'Nothing waits for you',
            'Approvals and unknown outcomes appear here.',
          )
    }`,
  };
};

function budgetNotice(runs: number, isOperator: boolean): Markup {
  const remedy = isOperator
    ? html`See <a href="/runs?status=waiting&amp;reason=budget">the runs</a> and <a href="/backlogs">the backlogs</a>.`
    : 'An operator can raise it.';
  return html`<p class="notice waiting">A cap that is spent holds up ${plural(runs, 'run')}. ${remedy}</p>`;
}
