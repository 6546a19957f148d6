import type { z } from 'zod';

/**
 * Most languages write an option that is not set as `null`, as Python does its `None`, so that means absent. A field
 * that the schema does not know is left in, to be refused by name.
 */
export function withoutNulls<Given>({ shape }: Pick<z.ZodObject, 'shape'>, given: Given): Given {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
  const unset = Object.keys(shape).filter((name) => given[name as keyof Given] === null);
  if (unset.length === 0) return given;
  const kept = { ...given };
  for (const name of unset) delete kept[name as keyof Given];
  return kept;
}
