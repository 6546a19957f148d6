import type { Redis } from 'ioredis';
import { StepherdError } from '../../base/errors.ts';
import { FORMAT } from '../fleet/format.ts';
import { describeRedis } from './address.ts';
import type { Role } from './connection.ts';

// A replica refuses any script that may write. The flag lets a worker start on a Redis that is only full.
const REFUSED_BY_A_REPLICA = '#!lua flags=allow-oom\nreturn 1';

interface Checked {
  redis: Redis;
  redisUrl: string;
  goalsQueueName: string;
  key(name: string): string;
}

/** Refuses a Redis that could lose runs, and data that this version could misread. */
export async function checkRedis({ redis, redisUrl, key, goalsQueueName }: Checked, role: Role): Promise<void> {
  // INFO, because hosts often disable CONFIG.
  const [info, format] = await Promise.all([redis.info(), redis.get(key('format'))]);
  const read = (name: string): string => infoField(info, name);
  const subject = `Redis at ${describeRedis(redisUrl)}`;

  const version = read('redis_version');
  if (Number.parseInt(version, 10) < 7) {
    throw new StepherdError('redis_too_old', `${subject} is version ${version}: use Redis 7 or later, or Valkey.`);
  }
  if (Number(format) > FORMAT) {
    const message = `${subject} holds storage format ${format}, and this version reads up to ${FORMAT}: upgrade stepherd.`;
    throw new StepherdError('format_too_new', message);
  }
  // A script that an ACL stops half way is not rolled back, so its channels and keys are tried first.
  await Promise.all([redis.publish(key('probe'), ''), redis.exists(`bull:${goalsQueueName}:meta`)]);
  if (role === 'client') return;

  const policy = read('maxmemory_policy');
  if (policy && policy !== 'noeviction') {
    throw new StepherdError(
      'redis_may_evict',
      `${subject} has maxmemory-policy "${policy}", so it may delete runs when it is full: ` +
        'set the policy to "noeviction", or use a Redis that is not a cache.',
    );
  }
  await redis.eval(REFUSED_BY_A_REPLICA, 1, key('format'));
}

export function infoField(info: string, name: string): string {
  return new RegExp(`^${name}:(.*?)\\r?$`, 'm').exec(info)?.[1] ?? '';
}
