import { connect } from '../client/connect.ts';
import type { Fleet } from '../client/fleet.ts';
import { type Access, withConnection } from './redis.ts';
import type { Settings } from './settings.ts';

/** Hands a client to `use`, and closes it afterwards. */
export function withFleet<Result>(
  settings: Settings,
  use: (fleet: Fleet, redisUrl: string) => Promise<Result>,
  access?: Access,
): Promise<Result> {
  return withConnection(settings, connect, use, access);
}
