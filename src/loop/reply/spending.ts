/** What a run has spent, as its dollar limit sees it. */
import { addUsage, allInputTokens, type Totals } from '../../run/run.ts';
import type { Answer, Billed } from '../model.ts';

/** A run's totals as they are stored. Users see none of these further fields. */
export interface Ledger extends Totals {
  /** Stands in for `costUsd` once that is unknown. */
  assumedUsd?: number;
  /** May have been billed, but was never reported. */
  unseenUsd?: number;
  /** A reply has reported no input, so the host's counts say nothing of the transcript's length. */
  isUncounted?: true;
  /** The latest call was cut when its server tools needed more than this, so the next must have that much. */
  passesUsd?: number;
}

export function billedFor(answer: Answer): Billed | undefined {
  return answer.kind === 'reply' ? answer.reply : answer.partial;
}

/** What a reply or a run counts for against a limit, apart from unseen spending. */
export function chargedUsd(spent: Pick<Billed, 'costUsd' | 'assumedUsd'> | undefined): number {
  return spent?.costUsd ?? spent?.assumedUsd ?? 0;
}

export function unseenUsd(answer: Answer): number {
  return answer.kind === 'reply' ? 0 : (answer.unseenUsd ?? 0);
}

export function countSpending(ledger: Ledger, billed: Billed): void {
  const usd = Number((chargedUsd(ledger) + chargedUsd(billed)).toFixed(10));
  ledger.usage = addUsage(ledger.usage, billed.usage);
  if (allInputTokens(billed.usage) === 0) ledger.isUncounted = true;
  ledger.costUsd = ledger.costUsd === null || billed.costUsd === null ? null : usd;
  if (ledger.costUsd === null) ledger.assumedUsd = usd;
}
