import type { z } from 'zod';
import { StepherdError } from '../base/errors.ts';
import { number } from '../base/figures.ts';

const MOST_FIELDS = 1000;

/**
 * Readies an object of options that came as JSON for its schema. Most languages write an option that is not set as `null`,
 * as Python does its `None`, so that means absent. A field that the schema does not know is left in, to be refused by name.
 */
export function readSentOptions<Given>({ shape }: Pick<z.ZodObject, 'shape'>, given: Given): Given {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
  const fields = Object.keys(given).length;
  // Naming a million unknown fields would take more memory than a process has.
  if (fields > MOST_FIELDS) {
    const known = Object.keys(shape).join(', ');
    throw new StepherdError('too_large', `The object has ${number(fields)} fields: use only ${known}.`);
  }
  const unset = Object.keys(shape).filter((name) => given[name as keyof Given] === null);
  if (unset.length === 0) return given;
  const kept = { ...given };
  for (const name of unset) delete kept[name as keyof Given];
  return kept;
}
