import type { z } from 'zod';

/** Stable codes. More may come. */
export type ErrorCode =
  | 'invalid'
  | 'conflict'
  | 'not_found'
  | 'too_large'
  | 'unavailable'
  | 'timeout'
  | 'no_api_key'
  | 'no_redis'
  | 'redis_too_old'
  | 'redis_may_evict'
  | 'format_too_new';

/** Every failure that Stepherd reports on purpose. The message says what is wrong and what to do. */
export class StepherdError extends Error {
  override readonly name = 'StepherdError';
  readonly code: ErrorCode;
  /** The fields at fault, as dotted paths. */
  readonly fields: string[];

  constructor(code: ErrorCode, message: string, options: ErrorOptions & { fields?: string[] } = {}) {
    super(message, options);
    this.code = code;
    this.fields = options.fields ?? [];
  }
}

/** Checks a value at the edge. `subject` opens the message: "The goal is not valid: …". */
export function check<Schema extends z.ZodType>(schema: Schema, value: unknown, subject: string): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const { message, fields } = describeIssues(parsed.error);
  throw new StepherdError('invalid', `${subject} is not valid: ${message}.`, { fields });
}

const MOST_ISSUES = 20;

export function describeIssues({ issues }: Pick<z.ZodError, 'issues'>): { message: string; fields: string[] } {
  const named = issues.slice(0, MOST_ISSUES).map((issue) => ({ issue, path: issue.path.map(String).join('.') }));
  const fields = named.flatMap(({ issue, path }) =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => (path ? `${path}.${key}` : key)) : [path],
  );
  return {
    message: named.map(({ issue, path }) => (path ? `${path}: ${issue.message}` : issue.message)).join('; '),
    fields: [...new Set(fields.filter(Boolean))],
  };
}
