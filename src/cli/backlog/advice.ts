import { dollars } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import type { Backlog } from '../../run/backlog.ts';

/** How a backlog that waits for money goes on, which depends on the cap that has less left. */
export async function adviceAtCap(fleet: Fleet, backlog: Backlog, resume: string): Promise<string> {
  const { dailyCap } = await fleet.status();
  if (dailyCap && usdLeft(dailyCap) < usdLeft(backlog)) {
    const spent = `The fleet's daily cap of ${dollars(dailyCap.maxUsd)} is spent.`;
    return `${spent} To go on, after midnight UTC or under a higher STEPHERD_DAILY_USD: ${resume}`;
  }
  const { projectedUsd, maxUsd } = backlog;
  // The suggested cap is a tenth above the forecast, which may be too low.
  const enough = Math.ceil(Math.max(projectedUsd ?? 2 * maxUsd, maxUsd) * 110) / 100;
  return `To go on under a higher cap: ${resume} --max-usd ${enough}`;
}

function usdLeft({ maxUsd, spentUsd, lostUsd }: Pick<Backlog, 'maxUsd' | 'spentUsd' | 'lostUsd'>): number {
  return maxUsd - spentUsd - lostUsd;
}
