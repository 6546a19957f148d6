import { z } from 'zod';
import { loadCronParser } from '../base/libraries.cjs';

export interface Schedule {
  /** Five fields, or six with the seconds first. */
  cron: string;
  /** An IANA name, such as `Europe/Paris`. Default: `UTC`. */
  timeZone?: string;
  /** Text, or any JSON value. */
  goal: unknown;
  /** Trusted data for the tools, as a goal's. */
  context?: Record<string, unknown>;
}

export const scheduleSchema = z.strictObject({
  cron: z.string().superRefine((cron, { addIssue }) => {
    const fault = findFault(cron);
    if (fault) addIssue({ code: 'custom', message: `${fault}; write it as "0 9 * * MON-FRI", with any seconds first` });
  }),
  timeZone: z.string().refine(isTimeZone, 'use an IANA time zone, such as "Europe/Paris"').optional(),
  goal: z
    .unknown()
    .refine((goal) => goal != null && (typeof goal !== 'string' || /\S/.test(goal)), {
      error: 'it is empty',
      abort: true,
    })
    .refine(isJson, 'use text or JSON'),
  context: z.record(z.string(), z.unknown().refine(isJson, 'use JSON'), 'expected a JSON object').optional(),
});

function findFault(cron: string): string | undefined {
  const { length } = cron.trim().split(/\s+/);
  if (length !== 5 && length !== 6) return 'it needs 5 or 6 fields';
  // The parser draws a new number for H each time, so one hour could have two ticks.
  if (/\bH\b/i.test(cron)) return '"H" is not supported';
  try {
    loadCronParser().CronExpressionParser.parse(cron, { tz: 'UTC' }).next();
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

function isJson(value: unknown): boolean {
  return z.json().safeParse(value).success;
}
