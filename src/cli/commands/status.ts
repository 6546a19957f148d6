import { ago, plural } from '../../base/figures.ts';
import {
  type AgentStatus,
  describeDailyCap,
  type FleetStatus,
  isOlderWorker,
  readStatus,
} from '../../client/status.ts';
import { STATUSES } from '../../run/run.ts';
import { Store } from '../../store/store.ts';
import { describeObstacle } from '../print/obstacle.ts';
import { formatTable } from '../print/table.ts';
import { paint, print, printJson } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { withConnection } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';

export async function status(flags: SettingFlags & { json?: boolean }): Promise<void> {
  // This opens the store and not a Fleet, whose modules are slow to load: they build the schemas of agents and goals.
  const status = await withConnection(readSettings(flags), (options) => Store.open(options, 'client'), readStatus);
  if (flags.json) return printJson(status);

  print(...formatAgents(status.agents), '', ...formatWorkers(status));
  if (status.schedules.length > 0) print('', ...formatSchedules(status));
  if (status.dailyCap) print('', describeDailyCap(status.dailyCap));
  const remarks = [...status.agents.flatMap(remarksOn), ...remarksOnFleet(status)];
  if (remarks.length > 0) print('', ...remarks.map((remark) => paint('yellow', oneLine(remark, 1000))));
}

const ALWAYS_SHOWN: readonly string[] = ['queued', 'running', 'waiting', 'completed', 'failed'];

function formatAgents(agents: AgentStatus[]): string[] {
  if (agents.length === 0) return ['There are no runs.'];
  const columns = STATUSES.filter((status) => ALWAYS_SHOWN.includes(status) || agents.some(({ runs }) => runs[status]));
  const rows = agents.map(({ agent, runs, deadLetters, workers }) => [
    agent,
    ...columns.map((status) => runs[status]),
    deadLetters,
    workers,
  ]);
  return formatTable(['agent', ...columns, 'dead letters', 'workers'], rows);
}

function formatWorkers({ workers }: FleetStatus): string[] {
  if (workers.length === 0) return ['No worker is running.'];
  const isUpgrading = workers.some(isOlderWorker);
  const rows = workers.map((worker) => [
    worker.id,
    oneLine(worker.host),
    worker.pid,
    ago(worker.startedAt),
    ...(isUpgrading ? [isOlderWorker(worker) ? 'older' : 'current'] : []),
    worker.agents.map(({ name, active, concurrency }) => `${name} ${active}/${concurrency}`).join(', '),
  ]);
  return formatTable(
    ['worker', 'host', 'pid', 'started', ...(isUpgrading ? ['version'] : []), 'steps under way'],
    rows,
  );
}

function formatSchedules({ schedules }: FleetStatus): string[] {
  const rows = schedules.map(({ agent, cron, timeZone, nextAt }) => [agent, oneLine(cron), oneLine(timeZone), nextAt]);
  return formatTable(['scheduled', 'cron', 'time zone', 'next'], rows);
}

function remarksOnFleet({ unclaimedGoals, deadLetters, agents, workers }: FleetStatus): string[] {
  const unlisted = agents.reduce((left, agent) => left - agent.deadLetters, deadLetters);
  return [
    workers.some(isOlderWorker) && 'Workers of this version take no step until those marked "older" have stopped.',
    unclaimedGoals > 0 &&
      `The goals queue has ${plural(unclaimedGoals, 'goal')} waiting for a worker or "stepherd serve".`,
    unlisted > 0 && `"stepherd dlq list" shows ${plural(unlisted, 'dead letter')} that no agent above accounts for.`,
  ].filter((remark) => remark !== false);
}

function remarksOn(status: AgentStatus): string[] {
  const { agent, runs, waiting, paused, held } = status;
  const matters = paused || held || runs.queued + runs.running + runs.waiting > 0;
  const obstacle = matters ? describeObstacle(status) : undefined;
  const waits = Object.entries(waiting).filter(([, runs]) => runs > 0);
  return [
    ...(obstacle ? [obstacle] : []),
    ...waits.map(([reason, runs]) => `The agent "${agent}" has ${plural(runs, 'run')} waiting (${reason}).`),
  ];
}
