import type { Redis } from 'ioredis';
import type { Logger } from '../../base/log.ts';
import type { Key } from '../keys.ts';
import { bareScript, type Runner } from '../lua/call.ts';

/** A store's connection, as the parts that look after it see it. */
export interface Link {
  readonly redis: Redis;
  readonly redisUrl: string;
  readonly namespace: string;
  readonly logger: Logger;
  readonly outage: { warn(message: string): void };
  readonly isOpen: boolean;
  /** Goes up each time that the connection is lost. The next one may lead to another server. */
  readonly connection: number;
  key(name: Key): string;
}

/** Runs scripts straight on one connection, with no waiting for a replica or for an outage to pass. */
export function directly({ key }: Link, redis: Redis): Runner {
  return {
    async run(program, argv) {
      const [reply] = (await redis.eval(program.linked().lua, 1, key(''), ...argv)) as unknown[];
      if (reply instanceof Error) throw reply;
      return reply;
    },
  };
}

/** The smallest write. A replica refuses it, and a Redis that is only full does not. */
export const probe = bareScript('redis/probe');
