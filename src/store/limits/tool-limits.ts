/** The leases that hold a tool to its `concurrency` and `rateLimit` across the fleet. */
import { z } from 'zod';
import type { Tool } from '../../agent/tool.ts';
import { table } from '../lua/call.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface Lease {
  id: string;
  tool: Pick<Tool, 'name' | 'concurrency' | 'rateLimit'>;
  leaseMs: number;
}

export type LeaseEvent = 'asks' | 'began' | 'runs' | 'ended' | 'unused';

const useTool = script('limits/use-tool', {
  args: { id: 'text', event: 'text', leaseMs: 'number', tool: table<Lease['tool']>() },
  reply: z.union([z.literal('taken'), z.number()]).default(0),
});

/** For `asks`, gives `taken`, or else the time until the window has room, which is 0 if only a slot is lacking. */
export function updateLease(store: Store, lease: Lease, event: LeaseEvent): Promise<'taken' | number> {
  const { name, concurrency, rateLimit } = lease.tool;
  return useTool(store, { ...lease, event, tool: { name, concurrency, rateLimit } });
}
