/** How long a backlog's or an agent's replies usually are, so that a call under a cap need not reserve for the longest. */
import type { Store } from '../store.ts';

export interface ReplySize {
  meanTokens: number;
  /** Wide enough that few replies are cut, since each that is has been paid for in vain. */
  usualTokens: number;
}

const FEWEST_REPLIES = 3;

/** From the sums in `replies:<group>`. Nothing, until a few replies have come. */
export function replySizeOf(sums: Record<string, string>): ReplySize | undefined {
  const replies = Number(sums.n ?? 0);
  if (replies < FEWEST_REPLIES) return undefined;
  const meanTokens = Number(sums.sum) / replies;
  const spread = Math.sqrt(Math.max(Number(sums.squares) / replies - meanTokens ** 2, 0));
  return { meanTokens, usualTokens: Math.ceil(Math.max(meanTokens + 4 * spread, 1.5 * meanTokens) + 64) };
}

export async function readReplySize(store: Store, group: string): Promise<ReplySize | undefined> {
  return replySizeOf(await store.send((redis) => redis.hgetall(store.key(`replies:${group}`))));
}
