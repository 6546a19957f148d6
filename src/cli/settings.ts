import { z } from 'zod';
import { check } from '../base/errors.ts';
import { durationSchema, nameSchema } from '../run/names.ts';
import { loadEnvFile } from './env-file.ts';

/** The flags that override a setting. */
export interface SettingFlags {
  redisUrl?: string;
  namespace?: string;
  jobs?: string;
  logLevel?: string;
  concurrency?: string;
  host?: string;
  port?: string;
}

export type Settings = { [Name in keyof typeof SETTINGS]: z.output<(typeof SETTINGS)[Name][1]> };

/** Flags, then the environment, then `.env`. An empty value is unset, and most defaults are the library's. */
export function readSettings(flags: SettingFlags = {}): Settings {
  return readSomeSettings(Object.keys(SETTINGS) as (keyof Settings)[], flags);
}

/** Reads only the named settings, so that an invalid value in another does not stop the caller. */
export function readSomeSettings<Name extends keyof Settings>(
  names: Name[],
  flags: SettingFlags,
): Pick<Settings, Name> {
  loadEnvFile('.env');
  const settings = names.map((name) => {
    const [variable, schema] = SETTINGS[name];
    const flag = flags[name as keyof SettingFlags];
    const source = flag ? `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}` : variable;
    return [name, check(schema, flag || process.env[variable]?.trim() || undefined, source)];
  });
  return Object.fromEntries(settings);
}

const DAY_MS = 24 * 3_600_000;
const whole = (range: z.ZodType<number, number>) =>
  z.string().regex(/^\d+$/, 'use a whole number, in digits alone').transform(Number).pipe(range);
const httpUrl = z.url({ protocol: /^https?$/, error: 'use an http:// or https:// address' });

const SETTINGS = {
  redisUrl: [
    'REDIS_URL',
    z
      .string()
      .regex(
        /^(rediss?(\+sentinel)?|unix):\/\//,
        'use redis://host:port, rediss://…, redis+sentinel://… or unix:///path',
      )
      .optional(),
  ],
  namespace: ['STEPHERD_NAMESPACE', nameSchema.default('stepherd')],
  jobs: ['STEPHERD_JOBS', z.string().default('jobs')],
  logLevel: ['STEPHERD_LOG_LEVEL', z.enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']).optional()],
  concurrency: ['STEPHERD_CONCURRENCY', whole(z.int().positive()).optional()],
  lockMs: ['STEPHERD_LOCK_MS', whole(durationSchema.min(500)).optional()],
  idleMs: ['STEPHERD_IDLE_MS', whole(durationSchema).optional()],
  retryMs: ['STEPHERD_RETRY_MS', whole(durationSchema).optional()],
  graceMs: ['STEPHERD_GRACE_MS', whole(z.int().max(2 ** 31 - 1)).optional()],
  retentionMs: [
    'STEPHERD_RETENTION_DAYS',
    whole(z.int().min(1).max(36_500))
      .transform((days) => days * DAY_MS)
      .optional(),
  ],
  dailyUsd: [
    'STEPHERD_DAILY_USD',
    z
      .string()
      .regex(/^\d*\.?\d+$/, 'use a number of dollars, such as 250')
      .transform(Number)
      .pipe(z.number().positive())
      .optional(),
  ],
  producerToken: ['STEPHERD_PRODUCER_TOKEN', z.string().optional()],
  approverToken: ['STEPHERD_APPROVER_TOKEN', z.string().optional()],
  operatorToken: ['STEPHERD_OPERATOR_TOKEN', z.string().optional()],
  metricsToken: ['STEPHERD_METRICS_TOKEN', z.string().optional()],
  webhookUrl: ['STEPHERD_WEBHOOK_URL', httpUrl.optional()],
  host: ['HOST', z.string().default('127.0.0.1')],
  port: ['PORT', whole(z.int().max(65_535)).default(3000)],
  apiKey: [
    'ANTHROPIC_API_KEY',
    z
      .string()
      .regex(/^[!-~]+$/, 'it holds a space or a character that no key has')
      .optional(),
  ],
  baseUrl: ['ANTHROPIC_BASE_URL', httpUrl.optional()],
} as const;
