import { html } from 'hono/html';
import { dollars, duration, number, plural } from '../../../base/figures.ts';
import { type Backlog, type Forecast, MODES, type Range } from '../../../run/backlog.ts';
import type { Status } from '../../../run/run.ts';
import type { View } from '../layout.ts';
import { control, foldedForm } from '../parts/control.ts';
import { time } from '../parts/figures.ts';
import { brief, type Markup } from '../parts/text.ts';
import { badge, empty, table, totals } from '../parts/widgets.ts';
import { backlogPath, withQuery } from '../paths.ts';
import { backlogAsSeen, redisTime } from '../seen.ts';

const REFRESH_MS = 2000;

const TONES: Record<Backlog['status'], Status> = {
  loading: 'queued',
  running: 'running',
  waiting: 'waiting',
  paused: 'waiting',
  finished: 'completed',
  cancelled: 'cancelled',
};

export const backlogsView: View = async (fleet) => {
  const rows = (await fleet.backlogs.list()).map((backlog) => [
    html`<a href="${backlogPath(backlog.name)}">${backlog.name}</a>`,
    backlog.agent,
    standing(backlog),
    bar(backlog),
    `${number(backlog.rows.completed)} of ${number(backlog.rows.total)}`,
    number(backlog.rows.failed),
    `${dollars(backlog.spentUsd + backlog.lostUsd)} of ${dollars(backlog.maxUsd)}`,
    time(backlog.createdAt),
  ]);
  return {
    title: 'Backlogs',
    refreshMs: REFRESH_MS,
    body: html`<h1>Backlogs</h1>${
      rows.length > 0
        ? table(['name', 'agent', 'status', 'progress', '#done', '#failed', '#spent', 'started'], rows)
        : empty('No backlogs', html`<code>stepherd backlog start</code> runs an agent on every row of a file.`)
    }`,
  };
};

export const backlogView: View = async (fleet, request) => {
  const drawnAt = await redisTime(fleet);
  const backlog = await fleet.backlogs.get(request.params.name as string);
  const { name, agent, model, mode, rows, timeLeftMs, projectedUsd, forecast } = backlog;
  const workers = (await fleet.status()).agents.find((status) => status.agent === agent)?.workers;
  return {
    title: name,
    refreshMs: REFRESH_MS,
    body: html`
      <div id="standing" data-parts>
      <header id="heading" class="row">
        <h1>${name}</h1>${standing(backlog)}
        <p class="quiet end"><a href="${withQuery('/runs', { agent })}">${agent}</a>${model && html` · ${brief(model)}`} · ${mode} mode · started ${time(backlog.createdAt)}</p>
      </header>
      ${notices(backlog, !workers)}
      <div id="bar">${bar(backlog)}</div>
      ${totals('rows', {
        Rows: number(rows.total),
        Done: number(rows.completed),
        Failed: number(rows.failed),
        Waiting: number(rows.waiting),
        'Under way': number(rows.underWay),
        'Time left': timeLeftMs === null ? '–' : duration(timeLeftMs),
      })}
      ${totals('money', {
        Cap: dollars(backlog.maxUsd),
        Spent: dollars(backlog.spentUsd),
        'Lost in crashes': dollars(backlog.lostUsd),
        Reserved: dollars(backlog.reservedUsd),
        Projected: projectedUsd === null ? '–' : dollars(projectedUsd),
        'Batches sent': number(backlog.batches),
      })}
      </div>
      ${actions(backlog, drawnAt)}
      ${forecast && forecastTable(forecast)}`,
  };
};

function standing({ status, reason }: Backlog): Markup {
  return html`${badge(TONES[status], status)}${reason && html` <code class="quiet">${reason}</code>`}`;
}

// Drawn with attributes, since the pages allow no inline style.
function bar({ rows: { total, completed, failed } }: Backlog): Markup {
  return html`<svg class="bar" viewBox="0 0 ${total || 1} 1" preserveAspectRatio="none" role="img" aria-label="${number(completed + failed)} of ${plural(total, 'row')} ended">
    <rect class="completed" width="${completed}" height="1"/><rect class="failed" x="${completed}" width="${failed}" height="1"/>
  </svg>`;
}

function notices({ status, agent, message, remark, projectedUsd, maxUsd }: Backlog, unserved: boolean): Markup[] {
  const running = status === 'running';
  const short = running && projectedUsd !== null && projectedUsd > maxUsd;
  return [
    message,
    remark,
    running && unserved && `No worker serves the agent "${agent}".`,
    short && `The cap will not cover every row: all would cost about ${dollars(projectedUsd)}.`,
  ].flatMap((text) => (text ? [html`<p class="notice waiting">${brief(text)}</p>`] : []));
}

function actions(backlog: Backlog, drawnAt: string): Markup {
  const { name, status, rows, maxUsd } = backlog;
  const path = (action: string, query = {}): string =>
    withQuery(`${backlogPath(name)}/${action}`, { seen: backlogAsSeen(backlog), ...query });
  const button = (action: string, label: string, applies: boolean): Markup =>
    html`<form id="${action}" method="post" action="${path(action)}">${control(label, { disabled: !applies })}</form>`;
  const cap = html`<label>New cap in dollars, what is spent included<input name="maxUsd" type="number" min="0" step="any" placeholder="${maxUsd}" required></label>
    ${control('Set the cap and go on', { style: 'primary' })}`;
  const cancel = html`<p>A cancelled backlog cannot go on. It can still be exported.</p>${control('Cancel the backlog', { style: 'danger' })}`;
  const remove = html`<p>This deletes its rows and their answers.</p>${control('Remove the backlog', { style: 'danger' })}`;
  const redrive = html`<p>This redrives the rows that had failed by ${time(drawnAt, 'clock')}, and the backlog goes on.</p>${control('Redrive failed rows', { style: 'primary' })}`;
  const open = status === 'running' || status === 'waiting' || status === 'paused';

  return html`<div id="actions" class="actions" data-parts>
    ${button('pause', 'Pause', status === 'running')}
    ${button('resume', 'Resume', status === 'paused')}
    ${open && foldedForm('cap', 'Change the cap…', path('resume'), cap)}
    ${open ? foldedForm('cancel', 'Cancel…', path('cancel'), cancel) : foldedForm('remove', 'Remove…', path('remove'), remove)}
    ${rows.failed > 0 && status !== 'cancelled' && foldedForm('redrive', 'Redrive…', path('redrive', { failedBy: drawnAt }), redrive)}
  </div>`;
}

function forecastTable(forecast: Forecast): Markup {
  const spread = ({ low, likely, high }: Range, show: (amount: number) => string): Markup =>
    html`${show(likely)} <span class="quiet">${show(low)} to ${show(high)}</span>`;
  const rows = MODES.map((mode) => [
    html`${mode} ${mode === forecast.cheaper && badge('completed', 'costs less')}`,
    spread(forecast[mode].usd, dollars),
    spread(forecast[mode].ms, duration),
  ]);
  return html`<header class="row"><h2>Forecast</h2><p class="quiet">For all its rows, judging by ${number(forecast.rows)} that ran live.</p></header>
    ${table(['mode', 'cost', 'time'], rows)}`;
}
