import { z } from 'zod';
import { defaultLogger, type Logger } from '../base/log.ts';
import { nameSchema } from '../run/names.ts';
import { confirmSchema } from '../store/redis/durability.ts';

export interface ConnectOptions {
  /** Default: `REDIS_URL`. */
  redisUrl?: string;
  /** Fleets with different namespaces share nothing. Default: `STEPHERD_NAMESPACE`, or else `stepherd`. */
  namespace?: string;
  /** A pino logger. Default: JSON lines on standard error, at `STEPHERD_LOG_LEVEL` or else `info`. */
  logger?: Logger;
  /**
   * Whether to wait for Redis's replica before saying that something is done and before a tool writes, and for its disk
   * before a `once` call. Default: `STEPHERD_CONFIRM_INTENTS`, or true.
   */
  confirmIntents?: boolean;
}

export const connectSchema = z.strictObject({
  redisUrl: z.string('pass it, or set REDIS_URL').prefault(() => process.env.REDIS_URL as string),
  namespace: nameSchema.prefault(() => process.env.STEPHERD_NAMESPACE || 'stepherd'),
  logger: z
    .custom<Logger>((logger) => typeof (logger as Logger)?.warn === 'function', 'expected a pino logger')
    .default(defaultLogger),
  confirmIntents: confirmSchema,
});
