import { StepherdError } from '../../base/errors.ts';
import { probeQueues } from '../bullmq/queues.ts';
import { describeRedis } from './address.ts';
import type { Role } from './connection.ts';
import { directly, type Link, probe } from './link.ts';
import { parseInfo } from './server-info.ts';

/** The storage format that this version writes. `fleet/format.ts` has the rule for raising it. */
export const FORMAT = 2;

/** Refuses a Redis that could lose runs, and data that this version could misread. */
export async function checkRedis(link: Link, role: Role): Promise<void> {
  const { redis, redisUrl, namespace, key } = link;
  const [info, format] = await Promise.all([redis.info(), redis.get(key('format'))]);
  const { redis_version: version = '', maxmemory_policy: policy } = parseInfo(info);
  const subject = `Redis at ${describeRedis(redisUrl)}`;

  if (Number.parseInt(version, 10) < 7) {
    throw new StepherdError('redis_too_old', `${subject} is version ${version}: use Redis 7 or later, or Valkey.`);
  }
  if (Number(format) > FORMAT) {
    const message = `${subject} holds storage format ${format}, and this version reads up to ${FORMAT}: upgrade stepherd.`;
    throw new StepherdError('format_too_new', message);
  }
  // A script that an ACL stops half way is not rolled back, so its channels and keys are tried first.
  await Promise.all([redis.publish(key('probe'), ''), probeQueues(redis, namespace)]);
  if (role === 'client') return;

  if (policy && policy !== 'noeviction') {
    throw new StepherdError(
      'redis_may_evict',
      `${subject} has maxmemory-policy "${policy}", so it may delete runs when it is full: ` +
        'set the policy to "noeviction", or use a Redis that is not a cache.',
    );
  }
  await probe(directly(link, redis));
}
