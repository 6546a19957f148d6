import { html } from 'hono/html';
import { z } from 'zod';
import { dollars, number, percent, plural } from '../../../base/figures.ts';
import type { Activity, ActivityBucket } from '../../../client/activity.ts';
import { type AgentStatus, describeDailyCap, type FleetStatus } from '../../../client/status.ts';
import { STATUSES } from '../../../run/run.ts';
import { readFields } from '../input.ts';
import type { View } from '../layout.ts';
import { sum, time } from '../parts/figures.ts';
import { plot } from '../parts/plot.ts';
import { brief, type Markup, name } from '../parts/text.ts';
import { badge, empty, table } from '../parts/widgets.ts';
import { withQuery } from '../paths.ts';

const SPANS = { hour: '1 hour', day: '24 hours' };
const querySchema = z.object({ span: z.enum(['hour', 'day']).default('hour') });

export const overviewView: View = async (fleet, request) => {
  const { span } = readFields(querySchema, request.query);
  const [status, activity] = await Promise.all([fleet.status(), fleet.activity({ span })]);
  const spans = Object.keys(SPANS).map(
    (each) => html`<a href="/?span=${each}" aria-current="${String(each === span)}">Last ${each}</a>`,
  );

  return {
    title: 'Overview',
    refreshMs: 5000,
    body: html`
      <header id="heading" class="row"><h1>Overview</h1><nav class="switch end">${spans}</nav></header>
      ${obstacles(status).map((obstacle) => html`<p class="notice waiting">${obstacle}</p>`)}
      <section id="plots" class="plots">${plots(activity, SPANS[span])}</section>
      ${status.dailyCap && html`<p id="daily-cap" class="quiet">${describeDailyCap(status.dailyCap)}</p>`}
      <section id="agents" class="stack"><h2>Agents</h2>${agentsTable(status)}</section>
      <section id="workers" class="stack"><h2>Workers</h2>${workersTable(status)}</section>`,
  };
};

/** Whatever keeps runs from moving. */
function obstacles({ agents, holds, unclaimedGoals }: FleetStatus): Markup[] {
  const ofAgents = agents.flatMap(({ agent, runs, paused, workers, held }) => {
    const subject = html`<strong>${agent}</strong>`;
    if (paused) return html`${subject} is paused. <code>stepherd resume ${agent}</code> lets it go on.`;
    const live = runs.queued + runs.running + runs.waiting;
    if (workers === 0 && live > 0) return html`No worker serves ${subject}, which has ${plural(live, 'run')} to do.`;
    return held ? html`${subject} is held: ${brief(held)}` : [];
  });
  const ofModels = holds.map(
    ({ model, until, cause }) =>
      html`No worker calls <strong>${model}</strong> until ${time(until, 'clock')}. ${brief(cause)}`,
  );
  const ofGoals = html`The goals queue holds ${plural(unclaimedGoals, 'goal')} that no worker has taken yet.`;
  return [...ofAgents, ...ofModels, ...(unclaimedGoals > 0 ? [ofGoals] : [])];
}

function plots({ buckets }: Activity, since: string): Markup[] {
  const total = (field: Exclude<keyof ActivityBucket, 'at'>): number => sum(buckets, (bucket) => bucket[field]);
  const over = (valueIn: (bucket: ActivityBucket) => number): { at: string; value: number }[] =>
    buckets.map((bucket) => ({ at: bucket.at, value: valueIn(bucket) }));
  const input = total('inputTokens');
  return [
    plot({
      title: 'Throughput',
      headline: number(total('steps')),
      note: 'steps',
      tone: 'completed',
      points: over(({ steps }) => steps),
      format: (steps) => plural(steps, 'step'),
      since,
    }),
    plot({
      title: 'Spend',
      headline: dollars(total('costUsd')),
      note: 'on the model',
      tone: 'running',
      points: over(({ costUsd }) => costUsd),
      format: dollars,
      since,
    }),
    plot({
      title: 'Cache hits',
      headline: input > 0 ? percent(total('cacheReadTokens') / input) : '–',
      note: 'of input tokens',
      tone: 'escalated',
      points: over(({ cacheReadTokens, inputTokens }) => inputTokens && cacheReadTokens / inputTokens),
      format: percent,
      top: 1,
      since,
    }),
    plot({
      title: 'Failures',
      headline: number(total('failed')),
      note: `of ${plural(total('ended'), 'ended run')}`,
      tone: 'failed',
      points: over(({ failed }) => failed),
      format: (failed) => plural(failed, 'run'),
      since,
    }),
  ];
}

function agentsTable({ agents }: FleetStatus): Markup {
  if (agents.length === 0) return empty('No agents yet', 'An agent appears with its first goal or worker.');
  const rows = agents.map((each) => [
    html`<a href="${withQuery('/runs', { agent: each.agent })}"><strong>${each.agent}</strong></a>`,
    service(each),
    ...STATUSES.map((status) =>
      each.runs[status] === 0
        ? html`<span class="none">0</span>`
        : html`<a class="tally ${status}" href="${withQuery('/runs', { agent: each.agent, status })}">${number(each.runs[status])}</a>`,
    ),
  ]);
  return table(['Agent', 'Served by', ...STATUSES.map((status) => `#${status}`)], rows);
}

function service({ paused, workers, held }: AgentStatus): Markup {
  if (paused) return badge('waiting', 'paused');
  if (workers === 0) return badge('failed', 'no worker');
  return held ? badge('waiting', 'held') : badge('completed', plural(workers, 'worker'));
}

function workersTable({ workers }: FleetStatus): Markup {
  if (workers.length === 0) return empty('No worker is running', html`Start one with <code>stepherd worker</code>.`);
  const rows = workers.map(({ host, pid, agents, startedAt }) => [
    html`<code>${name(host)}</code> <span class="quiet">pid ${pid}</span>`,
    agents.map((agent) => agent.name).join(', '),
    `${sum(agents, ({ active }) => active)} of ${sum(agents, ({ concurrency }) => concurrency)}`,
    time(startedAt),
  ]);
  return table(['Host', 'Agents', '#Steps under way', '#Started'], rows);
}
