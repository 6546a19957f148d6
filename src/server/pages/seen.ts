/** A form carries a mark of what its page showed, so that the server can refuse it once that has changed. */

import { fingerprint } from '../../base/json.ts';
import type { Fleet } from '../../client/fleet.ts';
import type { Backlog } from '../../run/backlog.ts';
import type { PendingCall } from '../../run/run.ts';

/** The id alone would not do: some gateways give the calls of every reply the same ids. */
export function callAsSeen({ callId, tool, input }: PendingCall): string {
  return fingerprint([callId, tool, input]);
}

/** It changes when rows are added, and when another backlog takes the name. */
export function backlogAsSeen({ createdAt, rows }: Backlog): string {
  return fingerprint([createdAt, rows.total]);
}

/** Failures are dated by Redis's clock, from which this server's may differ. */
export async function redisTime({ store }: Fleet): Promise<string> {
  const [seconds, microseconds] = await store.send((redis) => redis.time());
  return new Date(Number(seconds) * 1000 + Number(microseconds) / 1000).toISOString();
}
