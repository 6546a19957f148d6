import { existsSync } from 'node:fs';
import { plural } from '../../base/figures.ts';
import { formatBytes } from '../../base/limits.ts';
import { connect } from '../../client/connect.ts';
import type { FleetStatus } from '../../client/status.ts';
import { readFormat } from '../../store/fleet/format.ts';
import { FORMAT } from '../../store/redis/requirements.ts';
import { readServerInfo, type ServerInfo } from '../../store/redis/server-info.ts';
import { makeLogger } from '../log.ts';
import { describeObstacle } from '../print/obstacle.ts';
import { chooseRedis } from '../redis.ts';
import { readSomeSettings, type SettingFlags } from '../settings.ts';
import { attempt, type Finding, fault, ok, skipped, warning } from './finding.ts';

/** The server, and then the fleet in it. `agents` are those of the job files. */
export async function checkRedis(flags: SettingFlags, agents: string[]): Promise<Finding[]> {
  const settings = readSomeSettings(['redisUrl', 'namespace'], flags);
  if (!settings.redisUrl && !existsSync('.stepherd')) {
    return [
      skipped('redis', 'This folder has no local store yet: "stepherd run" makes one. For a fleet, set REDIS_URL.'),
    ];
  }
  const redis = await chooseRedis(settings, false);
  try {
    const place = { redisUrl: redis.url, namespace: settings.namespace };
    const info = await readServerInfo(place);
    const server = [checkServer(info, redis.name), checkEviction(info), checkPersistence(info), checkMemory(info)];
    if (isTooOld(info)) return [...server, skipped('format', 'The fleet cannot be read from this Redis.')];
    // In local mode a command brings its own worker, so an agent with nothing to do needs none.
    const toServe = settings.redisUrl ? agents : [];
    return [...server, ...(await attempt('format', () => checkFleet(place, toServe)))];
  } finally {
    await redis.close?.();
  }
}

const isTooOld = ({ redis_version = '' }: ServerInfo): boolean => Number.parseInt(redis_version, 10) < 7;

function checkServer(info: ServerInfo, name: string): Finding {
  const version = info.valkey_version ? `Valkey ${info.valkey_version}` : `version ${info.redis_version}`;
  const found = `Reached ${name}, ${version}`;
  if (isTooOld(info)) return fault('redis', `${found}, which is too old: use Redis 7 or later, or Valkey.`);
  if (info.role === 'slave') return fault('redis', `${found}, which is a replica: point REDIS_URL at its primary.`);
  return ok('redis', `${found}.`);
}

function checkEviction({ maxmemory_policy: policy }: ServerInfo): Finding {
  if (policy === 'noeviction') return ok('eviction', 'It never evicts keys.');
  if (!policy) return warning('eviction', 'It does not state its maxmemory-policy: see that it is "noeviction".');
  return fault('eviction', `Its maxmemory-policy is "${policy}", so it may delete runs: set it to "noeviction".`);
}

function checkPersistence(info: ServerInfo): Finding {
  if (info.aof_last_write_status === 'err' || info.rdb_last_bgsave_status === 'err') {
    return fault(
      'persistence',
      "Its last write to disk failed: read Redis's log, and check the disk's space and rights.",
    );
  }
  if (info.aof_enabled === '1') return ok('persistence', 'It keeps an append-only file.');
  return warning('persistence', 'A restart loses all since its last snapshot, if it has one: set "appendonly yes".');
}

function checkMemory(info: ServerInfo): Finding {
  const [used, most] = [Number(info.used_memory), Number(info.maxmemory)];
  if (!most) return ok('memory', `It uses ${formatBytes(used)}, and has no maxmemory.`);
  const found = `It uses ${formatBytes(used)} of ${formatBytes(most)}`;
  if (used < 0.75 * most) return ok('memory', `${found}.`);
  const remedy = 'raise maxmemory, lower STEPHERD_RETENTION_DAYS, or remove dead letters and finished backlogs';
  return (used < 0.9 * most ? warning : fault)('memory', `${found}, and new goals are refused from 90%: ${remedy}.`);
}

async function checkFleet(place: { redisUrl: string; namespace: string }, agents: string[]): Promise<Finding[]> {
  const fleet = await connect({ ...place, logger: makeLogger('silent') });
  try {
    const format = checkFormat(place.namespace, await readFormat(fleet.store));
    const workers = await attempt('workers', async () => checkWorkers(await fleet.status(), agents));
    return [format, ...workers];
  } finally {
    await fleet.close();
  }
}

function checkFormat(namespace: string, format: string | null): Finding {
  if (!format) return ok('format', `The namespace "${namespace}" has had no worker yet.`);
  const found = `The namespace "${namespace}" has storage format ${format}, which this version reads.`;
  if (Number(format) >= FORMAT) return ok('format', found);
  return warning('format', `${found} To finish the upgrade, start a worker of this version and stop all older ones.`);
}

/** An agent that has no job file here matters only while it has runs to work on. */
function checkWorkers({ agents, workers }: FleetStatus, defined: string[]): Finding[] {
  const busy = agents.filter(({ runs }) => runs.queued + runs.running + runs.waiting > 0).map(({ agent }) => agent);
  const obstacles = [...new Set([...defined, ...busy])].flatMap((agent) => {
    const status = agents.find((known) => known.agent === agent) ?? { agent, paused: false, workers: 0, held: null };
    return describeObstacle(status) ?? [];
  });
  if (obstacles.length > 0) return obstacles.map((obstacle) => warning('workers', obstacle));
  return [ok('workers', `No agent lacks a worker; the fleet has ${plural(workers.length, 'worker')}.`)];
}
