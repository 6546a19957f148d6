import { ago, dollars, duration, number, plural } from '../../base/figures.ts';
import type { Estimate } from '../../client/backlogs/backlogs.ts';
import { type Backlog, type Forecast, MODES, type Range } from '../../run/backlog.ts';
import { formatTable } from './table.ts';
import { paint } from './terminal.ts';
import { oneLine } from './text.ts';

const BAR_WIDTH = 30;

export function formatBacklog(backlog: Backlog): string[] {
  const { name, agent, model, effort, mode, batches, finishBy, timeLeftMs, forecast, lostUsd } = backlog;
  const settings = [agent, model, effort && `${effort} effort`, mode, batches > 0 && `batches sent: ${batches}`];
  const time = [timeLeftMs !== null && `${duration(timeLeftMs)} left`, finishBy && `to end by ${finishBy}`];
  const remarks = [
    backlog.message,
    backlog.remark,
    backlog.reason !== 'budget' && capWarning(backlog),
    lostUsd > 0 && `Calls lost in a crash count against the cap at their worst case, ${dollars(lostUsd)}.`,
  ].filter((remark) => typeof remark === 'string');
  return [
    `${paint('bold', name)}  ${standing(backlog)} · ${oneLine([...settings, ...time].filter(Boolean).join(' · '), 300)}`,
    formatRows(backlog),
    formatMoney(backlog),
    ...(forecast ? ['', ...formatForecast(forecast)] : []),
    ...(remarks.length > 0 ? ['', ...remarks.map((remark) => paint('yellow', oneLine(remark, 1000)))] : []),
  ];
}

export function formatBacklogs(backlogs: Backlog[]): string[] {
  if (backlogs.length === 0) return ['There are no backlogs.'];
  return formatTable(
    ['name', 'agent', 'status', 'rows', 'done', 'failed', 'spent', 'cap', 'started'],
    backlogs.map((backlog) => {
      const { name, agent, rows, spentUsd, lostUsd, maxUsd, createdAt } = backlog;
      const money = [spentUsd + lostUsd, maxUsd].map(dollars);
      return [name, agent, standing(backlog), rows.total, rows.completed, rows.failed, ...money, ago(createdAt)];
    }),
  );
}

export function formatEstimate({ backlog, sample }: Estimate): string[] {
  const rows = sample.map(({ id, cells, status, reason, message, costUsd, output }) => [
    oneLine(id, 16),
    oneLine(
      Object.values(cells)
        .map((cell) => oneLine(cell))
        .filter((cell) => cell !== id)
        .join(' | '),
      40,
    ),
    dollars(costUsd),
    oneLine(status === 'completed' ? output : `${standing({ status, reason })} ${message ?? ''}`, 160),
  ]);
  return [...formatTable(['id', 'row', 'cost', 'answer'], rows), '', ...formatBacklog(backlog)];
}

export function formatBar({ rows }: Backlog): string {
  const share = (rows.completed + rows.failed) / (rows.total || 1);
  return `${'█'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} ${Math.floor(share * 100)}%`;
}

export function formatRows({ rows }: Backlog): string {
  const [completed, total, failed, waiting] = [rows.completed, rows.total, rows.failed, rows.waiting].map(number);
  return `${completed} of ${total} done · ${failed} failed · ${waiting} waiting`;
}

export function formatMoney({ spentUsd, lostUsd, maxUsd, projectedUsd, status }: Backlog): string {
  const lost = lostUsd > 0 ? ` and ${dollars(lostUsd)} lost` : '';
  const projected = projectedUsd === null || status === 'finished' ? '' : ` · ${dollars(projectedUsd)} projected`;
  return `${dollars(spentUsd)} spent${lost} of ${dollars(maxUsd)}${projected}`;
}

export function capWarning({ status, projectedUsd, maxUsd, mode, forecast }: Backlog): string | undefined {
  if (projectedUsd === null || projectedUsd <= maxUsd || status === 'finished' || status === 'cancelled')
    return undefined;
  const other =
    forecast && forecast.cheaper !== mode
      ? ` With --mode ${forecast.cheaper}, about ${dollars(forecast[forecast.cheaper].usd.likely)}.`
      : '';
  return `The cap of ${dollars(maxUsd)} will not cover every row, and the backlog will stop there: all would cost about ${dollars(projectedUsd)}.${other}`;
}

function formatForecast(forecast: Forecast): string[] {
  const spread = ({ low, likely, high }: Range, show: (amount: number) => string): string =>
    `${show(likely)} (${show(low)} to ${show(high)})`;
  const rows = MODES.map((mode) => [mode, spread(forecast[mode].usd, dollars), spread(forecast[mode].ms, duration)]);
  return [
    ...formatTable(['mode', 'cost of all rows', 'time'], rows),
    `Judging by ${plural(forecast.rows, 'row')}, ${forecast.cheaper} mode costs less.`,
  ];
}

function standing({ status, reason }: { status: string; reason: string | null }): string {
  return reason ? `${status} (${reason})` : status;
}
