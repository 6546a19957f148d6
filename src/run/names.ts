import { z } from 'zod';
import { LIMITS } from '../base/limits.ts';

/** The name of an agent, a tool or a namespace: what both the API and BullMQ accept. */
export const nameSchema = z.string().regex(/^[\w-]{1,64}$/, 'use 1 to 64 letters, digits, "_" or "-"');

export const runIdSchema = z
  .string()
  .refine((id) => id.length > 0 && id.length <= 2 * LIMITS.idChars && [...id].length <= LIMITS.idChars, {
    error: `use 1 to ${LIMITS.idChars} characters`,
  })
  .refine((id) => id !== '.' && id !== '..', 'use anything but "." and "..", which a URL cannot hold')
  .refine((id) => id.isWellFormed(), 'it holds half a surrogate pair');

/** The longest delay that Node's timers accept. */
export const durationSchema = z
  .int()
  .positive()
  .max(2 ** 31 - 1);
