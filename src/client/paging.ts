import { z } from 'zod';
import { LIMITS } from '../base/limits.ts';

export interface Paging {
  /** At most 1,000. Default: 50. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

export const pagingSchema = z.strictObject({
  limit: z.int().min(1).max(LIMITS.pageSize).default(50),
  cursor: z
    .string()
    .regex(/^\d{1,16}$/, 'pass the cursor of an earlier page, unchanged')
    .nullish(),
});
