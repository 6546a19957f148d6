import type { RequestHandler } from 'express';
import { html } from 'hono/html';
import { z } from 'zod';
import { StepherdError } from '../../../base/errors.ts';
import { dollars, duration, number, plural } from '../../../base/figures.ts';
import { fingerprint } from '../../../base/json.ts';
import { LIMITS } from '../../../base/limits.ts';
import type { Fleet } from '../../../client/fleet.ts';
import type { Timeline } from '../../../client/timeline.ts';
import { rowOfRun } from '../../../run/backlog.ts';
import { allInputTokens, hasEnded, type Run } from '../../../run/run.ts';
import { inTurn } from '../in-turn.ts';
import { readFields } from '../input.ts';
import type { View } from '../layout.ts';
import { control, foldedForm } from '../parts/control.ts';
import { decisionCard, nameField } from '../parts/decision.ts';
import { time } from '../parts/figures.ts';
import { excerpt, type Markup, name } from '../parts/text.ts';
import { eventEntry, openEntry } from '../parts/timeline.ts';
import { treeSection } from '../parts/tree.ts';
import { pager, runLink, standing, totals } from '../parts/widgets.ts';
import { backlogPath, runPath, withQuery } from '../paths.ts';

const PAGE = { limit: 50, maxBytes: LIMITS.pageBytes };
/** Indenting can make deep JSON a hundred times as long. */
const MOST_INDENTED_CHARS = 100_000;

const eventId = z.coerce.number().int().min(-1).optional();
const querySchema = z.object({ after: eventId, before: eventId, seen: z.string().optional() });

type TimelinePage = Timeline & { isLatest: boolean };

export const runView: View = async (fleet, request) => {
  const { seen, ...place } = readFields(querySchema, request.query);
  const tree = await fleet.tree(request.params.id as string);
  const { run } = tree;
  // Read before the timeline, so that a change between the two is fetched again rather than missed.
  const version = fingerprint(tree);
  if (seen === version) return 'unchanged';
  const timeline = await inTurn(fleet, () => readPage(fleet, run.id, place));

  return {
    title: run.id,
    refreshMs: hasEnded(run) ? 5000 : 1000,
    version,
    body: html`
      <div id="standing" data-parts>
      <header id="heading" class="row">
        <h1 class="id">${name(run.id)}</h1>${standing(run)}
        <p class="quiet end"><a href="${withQuery('/runs', { agent: run.agent })}">${run.agent}</a>${run.group ? ` · group ${run.group}` : ''}${run.parentId && html` · sub-agent of ${runLink(run.parentId)}`} · created ${time(run.createdAt)}</p>
      </header>
      ${figuresOf(run)}
      ${run.reason === 'budget' && capNotice(run)}
      ${outcome(run)}
      </div>
      ${actions(run)}
      <div id="calls" data-parts>${run.pending.map((call) => decisionCard(run, call))}</div>
      ${treeSection(tree)}
      ${entries(run, timeline)}`,
  };
};

/** By default the timeline's end, which then follows the run. */
async function readPage(fleet: Fleet, id: string, place: { after?: number; before?: number }): Promise<TimelinePage> {
  const readLatest = async (): Promise<TimelinePage> => ({ ...(await fleet.timeline(id, PAGE)), isLatest: true });
  if (place.after === undefined && place.before === undefined) return readLatest();
  const { events, cut } = await fleet.timeline(id, { ...place, ...PAGE });
  const [first] = events;
  if (!first) return readLatest();
  if (place.after !== undefined && !cut && events.length < PAGE.limit) {
    // These are the last events. The latest page has them all too, unless their size has cut it short.
    const latest = await readLatest();
    if (latest.events.some((event) => event.id === first.id)) return latest;
  }
  return { events, open: null, isLatest: false };
}

/** One event with nothing cut. `open` is the step under way, and `run` the run itself. */
export function sendEvent(fleet: Fleet): RequestHandler {
  return async (request, response) => {
    const { id, event } = request.params as { id: string; event: string };
    const run = await fleet.get(id);
    const json = await inTurn(fleet, async () => {
      const whole = event === 'run' ? run : await findEvent(fleet, id, event);
      if (!whole) throw new StepherdError('not_found', 'The run has no such event: reload its page.');
      const compact = JSON.stringify(whole);
      // As bytes, it waits for a slow reader outside the heap.
      return Buffer.from(compact.length > MOST_INDENTED_CHARS ? compact : JSON.stringify(whole, null, 2));
    });
    response.type('json').send(json);
  };
}

async function findEvent(fleet: Fleet, id: string, event: string): Promise<object | null | undefined> {
  const before = /^\d{1,15}$/.test(event) ? Number(event) + 1 : 0;
  const { events, open } = await fleet.timeline(id, { before, limit: 1 });
  return event === 'open' ? open : events.find(({ id }) => String(id) === event);
}

function eventPath(run: Run, event: number | 'open' | 'run'): string {
  return `${runPath(run.id)}/events/${event}`;
}

function figuresOf(run: Run): Markup {
  const figures = {
    Cost: dollars(run.costUsd),
    Steps: number(run.steps),
    'Tokens in': number(allInputTokens(run.usage)),
    Cached: number(run.usage.cache_read_input_tokens),
    'Tokens out': number(run.usage.output_tokens),
    'Tool errors': number(run.toolErrors),
    Took: hasEnded(run) ? duration(Math.max(0, Date.parse(run.updatedAt) - Date.parse(run.createdAt))) : '…',
  };
  return totals('totals', figures);
}

function capNotice({ id }: Run): Markup {
  const backlog = rowOfRun(id)?.backlog;
  const remedy = backlog
    ? html`Raise the cap of <a href="${backlogPath(backlog)}">its backlog</a>, or wait for the next day if the fleet's daily cap is spent.`
    : html`The fleet's daily cap is spent, perhaps on <a href="/backlogs">a backlog</a>.`;
  return html`<p id="cap" class="notice waiting">${remedy}</p>`;
}

function outcome(run: Run): Markup | false {
  const told = {
    [hasEnded(run) ? 'Why it stopped' : 'Why it waits']: run.pending.length === 0 ? run.message : null,
    Answer: run.output,
    'Left unresolved': run.unresolved,
    'Not read yet': run.unread > 0 ? plural(run.unread, 'follow-up') : null,
  };
  const parts = Object.entries(told)
    .filter(([, value]) => value !== null)
    .map(
      ([label, value]) =>
        html`<div><p class="label">${label}</p>${excerpt(value, eventPath(run, 'run'), 'prose')}</div>`,
    );
  return parts.length > 0 && html`<section id="outcome" class="card flagged stack ${run.status}">${parts}</section>`;
}

function actions(run: Run): Markup {
  const form = (action: string, title: string, fields: Markup, query = {}): Markup =>
    foldedForm(action, title, withQuery(`${runPath(run.id)}/${action}`, query), fields);
  const redrive = html`<label>New limit, in dollars<input name="maxUsd" type="number" min="0" step="any" placeholder="Unchanged"></label>
    <label class="wide">Begin<select name="restart"><option value="false">at the step that failed</option><option value="true">again from the goal</option></select></label>
    ${control('Redrive the run', { style: 'primary' })}`;
  const send = html`<label class="wide">Message to the agent<textarea name="text" rows="2" required></textarea></label>
    ${control('Send', { style: 'primary' })}`;
  const cancel = html`${nameField()}<label class="wide">Reason<input name="reason" maxlength="10000"></label>
    ${control('Cancel the run', { style: 'danger' })}`;

  return html`<div id="actions" class="actions" data-parts>
    ${form('send', 'Follow up…', send, { messageId: crypto.randomUUID() })}
    ${run.status === 'failed' && form('redrive', 'Redrive…', redrive, { seen: run.updatedAt })}
    ${!hasEnded(run) && form('cancel', 'Cancel…', cancel)}
  </div>`;
}

function entries(run: Run, { events, open, isLatest }: TimelinePage): Markup {
  const [first, last] = [events[0]?.id ?? 0, events.at(-1)?.id];
  const page = (place = {}): string => withQuery(runPath(run.id), place);
  return html`
    <header id="earlier" class="row">
      <h2>Timeline</h2>
      ${pager({
        First: first > 0 && page({ after: -1 }),
        Earlier: first > 0 && page({ before: first }),
        Later: !isLatest && page({ after: last }),
        Latest: !isLatest && page(),
      })}
    </header>
    <ol id="timeline" class="timeline" data-parts>
      ${events.map((event) => eventEntry(event, eventPath(run, event.id)))}
      ${open && openEntry(open, eventPath(run, 'open'))}
    </ol>`;
}
