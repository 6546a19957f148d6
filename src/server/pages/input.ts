import type { z } from 'zod';
import { check } from '../../base/errors.ts';

/** Checks a query or a form. A browser sends a field that was left blank, which here counts as missing. */
export function readFields<Schema extends z.ZodType>(schema: Schema, fields: object = {}): z.output<Schema> {
  return check(schema, Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== '')), 'The request');
}
