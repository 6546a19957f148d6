import { html } from 'hono/html';
import { z } from 'zod';
import { StepherdError } from '../../../base/errors.ts';
import { dollars, number } from '../../../base/figures.ts';
import type { Fleet } from '../../../client/fleet.ts';
import { type Run, STATUSES } from '../../../run/run.ts';
import { readFields } from '../input.ts';
import type { View } from '../layout.ts';
import { time } from '../parts/figures.ts';
import { type Markup, name } from '../parts/text.ts';
import { empty, pager, runLink, standing, table } from '../parts/widgets.ts';
import { runPath, withQuery } from '../paths.ts';

const text = z.string().optional();
const querySchema = z.object({
  id: text,
  agent: text,
  status: z.enum(STATUSES).optional(),
  reason: text,
  cursor: text,
});

export const runsView: View = async (fleet, request) => {
  const { id, cursor, ...filter } = readFields(querySchema, request.query);
  // An id may end in a space, but more often the space was pasted with it.
  const found = id && ((await find(fleet, id)) ?? (await find(fleet, id.trim())));
  if (found) return { redirect: runPath(found.id) };
  const [page, { agents }] = await Promise.all([fleet.list({ ...filter, cursor }), fleet.status()]);
  const names = new Set([...agents.map(({ agent }) => agent), ...(filter.agent ? [filter.agent] : [])]);

  return {
    title: 'Runs',
    body: html`
      <h1>Runs</h1>
      <div class="filters">
        <form class="fields" action="/runs">
          ${choice('Agent', 'agent', [...names], filter.agent)}
          ${choice('Status', 'status', STATUSES, filter.status)}
          <label>Reason<input name="reason" value="${filter.reason}" placeholder="Any" pattern="[\\w\\-]{1,64}"></label>
          <button>Filter</button>
        </form>
        <form class="fields" action="/runs" role="search">
          <label class="wide">Run id<input name="id" type="search" value="${id}" placeholder="The whole id" required></label>
          <button>Find</button>
        </form>
      </div>
      ${id && html`<p class="notice waiting" role="alert">There is no run ${name(id)}. Ended runs are deleted after a time.</p>`}
      ${
        page.items.length > 0
          ? table(['Run', 'Status', 'Agent', '#Steps', '#Cost', '#Created'], page.items.map(row))
          : empty('No runs here', html`Widen the filter, or start one with <code>stepherd run</code>.`)
      }
      ${pager({
        Newest: cursor && withQuery('/runs', filter),
        Older: page.cursor && withQuery('/runs', { ...filter, cursor: page.cursor }),
      })}`,
  };
};

function find(fleet: Fleet, id: string): Promise<Run | undefined> {
  return fleet.get(id).catch((error) => {
    if (error instanceof StepherdError && (error.code === 'not_found' || error.code === 'invalid')) return undefined;
    throw error;
  });
}

function choice(label: string, field: string, options: readonly string[], chosen?: string): Markup {
  return html`<label>${label}<select name="${field}"><option value="">Any</option>${options.map(
    (option) => html`<option ${option === chosen && 'selected'}>${option}</option>`,
  )}</select></label>`;
}

function row(run: Run): (string | Markup)[] {
  return [runLink(run.id), standing(run), run.agent, number(run.steps), dollars(run.costUsd), time(run.createdAt)];
}
