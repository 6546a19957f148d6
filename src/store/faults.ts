import { StepherdError } from '../run/errors.ts';
import { describeRedis } from './address.ts';
import { TEXT_LOST } from './machine/texts.ts';

/** Redis, and not the run or the goal, is at fault. It has no `cause`: that would hold a password or a context. */
export class RedisFault extends StepherdError {
  constructor(message: string) {
    super('unavailable', message);
  }
}

/** Redis has no room for new work. */
export class RedisFull extends RedisFault {}

const REFUSAL =
  /^(OOM|READONLY|LOADING|BUSY|MISCONF|MASTERDOWN|NOREPLICAS|UNBLOCKED|CLUSTERDOWN|TRYAGAIN|MOVED|ASK|NOAUTH|WRONGPASS|NOPERM)\b/;
const DOWN = /enableOfflineQueue|max retries|Connection is closed|Socket timeout/;

const REMEDIES: [RegExp, string][] = [
  [/^(NOAUTH|WRONGPASS)/, 'check the user and password in REDIS_URL'],
  [/^NOPERM/, 'give its user the ACL in docs/redis.md'],
  [/^READONLY/, 'unless a fail-over is under way, point REDIS_URL at the primary'],
  [/^(LOADING|BUSY|TRYAGAIN|MOVED|ASK)/, 'try again in a moment'],
  [/^(MISCONF|MASTERDOWN|NOREPLICAS|CLUSTERDOWN)/, "the server's log says what it lacks"],
  [new RegExp(TEXT_LOST), 'send it again'],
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

/** Any error of Redis or its connection, as one sentence. */
export function redisFault(url: string, error: unknown): RedisFault {
  const why = reasonOf(error as Error);
  if (why === 'OOM' || why === 'FULL') {
    const state = why === 'OOM' ? 'is full (OOM)' : 'has used 90% of its maxmemory';
    return new RedisFull(
      `Redis at ${describeRedis(url)} ${state}, so it takes no new work: raise maxmemory, or remove runs, backlogs or dead letters.`,
    );
  }
  const remedy = REMEDIES.find(([pattern]) => pattern.test(why))?.[1] ?? 'check that it is running, and REDIS_URL';
  return new RedisFault(`Cannot use Redis at ${describeRedis(url)} (${why}): ${remedy}.`);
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
