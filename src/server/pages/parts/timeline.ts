import { html } from 'hono/html';
import { dollars, duration, number } from '../../../base/figures.ts';
import type { Call, Decision, RunEvent, Step } from '../../../run/run.ts';
import { allInputTokens } from '../../../run/run.ts';
import { time } from './figures.ts';
import { brief, excerpt, type Markup, name } from './text.ts';
import { badge, runLink, standing } from './widgets.ts';

/** One entry of a run's timeline. `wholePath` serves it uncut. */
export function eventEntry(event: RunEvent, wholePath: string): Markup {
  const entry = (tone: string, content: Markup): Markup =>
    html`<li id="event-${event.id}" class="${tone}">${content}</li>`;
  const at = html`<span class="quiet end">${time(event.at, 'clock')}</span>`;
  const said = (title: string, value: unknown): Markup =>
    entry(
      'running',
      html`<article class="card stack"><header class="row"><h3>${title}</h3>${at}</header>${
        value != null && excerpt(value, wholePath, 'prose')
      }</article>`,
    );

  switch (event.type) {
    case 'goal':
      return said('Goal', event.goal);
    case 'message':
      return said('Follow-up', event.text);
    case 'prepared':
      return said('Prepared', event.opening);
    case 'restart':
      return said('Restarted from the goal', null);
    case 'step':
      return entry(toneOf(event.step), stepCard(event.step, wholePath, at));
    case 'status':
      return entry(
        event.status,
        html`<div class="change stack">
          <p class="row">${standing(event)}${event.message && brief(event.message)}${at}</p>
          ${event.detail && excerpt(event.detail, wholePath)}
        </div>`,
      );
  }
}

export function openEntry(step: Step, wholePath: string): Markup {
  return html`<li id="event-open" class="waiting">${stepCard(step, wholePath, html`<span class="quiet end">not finished</span>`)}</li>`;
}

function toneOf({ summary, dropped }: Step): string {
  if (summary !== null) return 'running';
  return dropped ? 'cancelled' : 'completed';
}

function stepCard(step: Step, wholePath: string, at: Markup): Markup {
  const { usage, summary } = step;
  const text = summary ?? step.text;
  const facts = [
    step.model,
    duration(step.durationMs),
    `${number(allInputTokens(usage))} in (${number(usage.cache_read_input_tokens)} cached)`,
    `${number(usage.output_tokens)} out`,
    dollars(step.costUsd),
  ];
  return html`<article class="card stack">
    <header class="row">
      <h3>${summary === null ? `Step ${step.number}` : 'Summary'}</h3>
      ${summary === null && step.dropped && badge('cancelled', html`dropped: ${brief(step.dropped)}`)}
      <span class="quiet">${facts.join(' · ')}</span>${at}
    </header>
    ${text.trim() && excerpt(text, wholePath, 'prose')}
    ${step.calls.map((call) => callSection(call, wholePath))}
  </article>`;
}

function callSection(call: Call, wholePath: string): Markup {
  const { result, shown, error } = call;
  const pane = (label: string, value: unknown): Markup | false =>
    value != null && html`<div><p class="label">${label}</p>${excerpt(value, wholePath)}</div>`;
  const sawItAll = result !== null && shown !== null && (shown === result || shown === JSON.stringify(result));
  return html`<section class="call stack">
    <header class="row">
      <h4><code>${name(call.tool)}</code></h4>
      ${call.childId && runLink(call.childId)}
      ${error && badge('failed', name(error.code))}
      ${call.repeat && badge('waiting', `repeat ×${call.repeat}`)}
      ${call.replayed && badge('running', 'already done: not run again')}
      ${call.reconciled && badge('running', 'found to have happened')}
      ${call.durationMs !== null && html`<span class="quiet end">${duration(call.durationMs)}</span>`}
    </header>
    ${call.decisions.map(decisionLine)}
    <div class="panes">
      ${pane('Input', call.input)}
      ${pane(sawItAll ? 'Result, which the model saw whole' : 'Full result', result)}
      ${pane('Error', error && (error.detail ?? error.message))}
      ${pane('Why it was in doubt', call.doubt)}
      ${!sawItAll && pane('What the model saw', shown)}
    </div>
  </section>`;
}

function decisionLine({ kind, by, reason, at }: Decision): Markup {
  const tone = kind === 'approved' || kind === 'happened' ? 'completed' : 'failed';
  return html`<p>${badge(tone, kind.replace('_', ' '))} ${by && html`by ${name(by)}`}${reason && html`: ${brief(reason)}`}
    <span class="quiet">at ${time(at, 'clock')}</span></p>`;
}
