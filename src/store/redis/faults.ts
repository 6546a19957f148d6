import { StepherdError } from '../../base/errors.ts';
import type { Linked } from '../lua/link.ts';
import { describeRedis } from './address.ts';
import { isDiskFull, localStoreAt } from './local-store.ts';

/** Redis, and not the run or the goal, is at fault. It has no `cause`: that would hold a password or a context. */
export class RedisFault extends StepherdError {
  constructor(message: string) {
    super('unavailable', message);
  }
}

/** Redis has no room for new work. */
export class RedisFull extends RedisFault {}

/** What was stored for a script to use has gone before it ran, as a fail-over can make it. */
export class LostOnTheWay extends RedisFault {}

/** A script has failed by itself. That is a bug of ours or damaged data, and no outage: waiting would not help. */
export class ScriptFault extends Error {
  override readonly name = 'ScriptFault';
}

const REFUSAL =
  /^(OOM|READONLY|LOADING|BUSY|MISCONF|MASTERDOWN|NOREPLICAS|UNBLOCKED|CLUSTERDOWN|TRYAGAIN|MOVED|ASK|NOAUTH|WRONGPASS|NOPERM)\b/;
const DOWN = /enableOfflineQueue|max retries|Connection is closed|Socket timeout/;

const FROM_A_SCRIPT = / script: |user_script|^WRONGTYPE/;
const FORBIDDEN = /ACL failure|user executing the script/;
const NOT_ITS_OWN = new RegExp(`^(FULL|LOST)|${FORBIDDEN.source}|Unknown (Redis )?command|non local key`, 'i');

const REMEDIES: [RegExp, string][] = [
  [/^(NOAUTH|WRONGPASS)/, 'check the user and password in REDIS_URL'],
  [/^NOPERM/, 'give its user the ACL in docs/redis.md'],
  [FORBIDDEN, 'give its user the ACL in docs/redis.md'],
  [/unknown (Redis )?command/i, 'it must allow the commands in the ACL in docs/redis.md'],
  [/^READONLY/, 'unless a fail-over is under way, point REDIS_URL at the primary'],
  [/^(LOADING|BUSY|TRYAGAIN|MOVED|ASK)/, 'try again in a moment'],
  [/^MISCONF/, 'it cannot write to its disk, which may be full'],
  [/^(MASTERDOWN|NOREPLICAS|CLUSTERDOWN)/, "the server's log says what it lacks"],
  [/DB index|SELECT/, 'check the database number in REDIS_URL'],
  [/ALTNAME/, 'use the host name that is on its certificate'],
  [/ERR_SSL.*CERTIFICATE/, 'name a client certificate with ?cert=FILE&key=FILE'],
  [/CERT|UNABLE_TO_VERIFY/, 'if a private CA signed its certificate, name it with ?ca=FILE'],
  [/^no sentinel/, "check the sentinels' addresses, their password, any ?ca=FILE and the primary's name in REDIS_URL"],
];

/** The code with which Redis refused a command that may work later, unchanged. */
export function refusalOf(error: unknown): string | undefined {
  return REFUSAL.exec((error as Error).message)?.[1];
}

/** Whether the error tells of the state of Redis, and not of one command. */
export function isOutage(error: Error): boolean {
  return Boolean(refusalOf(error)) || 'syscall' in error || DOWN.test(error.message) || isFromSentinels(error);
}

/** Tells a script's own error from one of Redis or its connection. */
export function faultOf(url: string, error: Error, script?: Linked): RedisFault | ScriptFault {
  const { message } = error;
  if (isOutage(error) || !FROM_A_SCRIPT.test(message) || NOT_ITS_OWN.test(message)) return redisFault(url, error);
  const place = script?.locate([...message.matchAll(/user_script:(\d+)/g)].map(([, line]) => Number(line)));
  const why = reasonOf(error).replace(/^(ERR )?user_script:\d+: /, '');
  return new ScriptFault(
    `One of Stepherd's scripts failed in Redis (${why}${place ? `, at ${place}` : ''}). Redis itself is working: ` +
      "unless something else has changed Stepherd's keys, this is a bug, so please report it.",
  );
}

/** Any error of Redis or its connection, as one sentence. */
export function redisFault(url: string, error: unknown): RedisFault {
  const why = reasonOf(error as Error);
  if (why === 'OOM' || why === 'FULL') {
    const state = why === 'OOM' ? 'is full (OOM)' : 'has used 90% of its maxmemory';
    return new RedisFull(
      `Redis at ${describeRedis(url)} ${state}, so it takes no new work: raise maxmemory, or remove runs, backlogs or dead letters.`,
    );
  }
  if (why.startsWith('LOST '))
    return new LostOnTheWay(`Cannot use Redis at ${describeRedis(url)} (${why.slice(5)}): send it again.`);
  const folder = localStoreAt(url);
  if (folder) return localFault(folder, why);
  // A server that has answered is running, and its address is right.
  const hasAnswered = (error as Error).name === 'ReplyError';
  const remedy =
    REMEDIES.find(([pattern]) => pattern.test(why))?.[1] ??
    (hasAnswered ? "try again, and see the server's log" : 'check that it is running, and REDIS_URL');
  return new RedisFault(`Cannot use Redis at ${describeRedis(url)} (${why}): ${remedy}.`);
}

/** Nobody chose the address of the local store, and it restarts by itself, so the usual remedies would mislead. */
function localFault(folder: string, why: string): RedisFault {
  const remedy = isDiskFull(folder)
    ? 'its disk is full, so free some space'
    : 'try again, and if this lasts, check that the folder can be written to';
  return new RedisFault(`Cannot use the local store in .stepherd/ (${why}): ${remedy}.`);
}

function reasonOf(error: NodeJS.ErrnoException): string {
  const { message, code } = error;
  if (message.startsWith('FULL')) return 'FULL';
  if (message.startsWith('UNBLOCKED')) return 'READONLY';
  if (isFromSentinels(error)) return 'no sentinel names a primary';
  if (DOWN.test(message)) return 'the connection is down';
  // An unknown command is quoted with its arguments, and a script's error with the script's hash.
  return refusalOf(error) ?? code ?? message.replace(/(\n|, with args| script: ).*/s, '');
}

function isFromSentinels({ message }: Error): boolean {
  return message.startsWith('All sentinels');
}
