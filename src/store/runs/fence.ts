import type { Effort } from '../../agent/agent.ts';

/** The right to act on a run. Every write is fenced on `id`, which is never issued twice. */
export interface Claim {
  id: string;
  runId: string;
  uid: string;
  /** How many wake-ups the run had had. */
  signals: number;
  /** The run had not begun, or was waiting, so handing it back leaves it `queued`. */
  wasIdle: boolean;
  /** The store's connection when the run was claimed. A later one may lead to a server that lacks the run. */
  connection: number;
}

/** The first arguments of a script that throws `Fenced` unless the claim still holds the run. */
export const FENCED = { runId: 'text', claimId: 'text' } as const;
export const under = ({ runId, id }: Claim): { runId: string; claimId: string } => ({ runId, claimId: id });

/** What a run is bound to from its first kept reply on. */
export interface Frozen {
  version: string;
  model: string;
  effort?: Effort;
}

export function frozenFields({ model, ...rest }: Frozen): { frozen: string; model: string } {
  return { frozen: JSON.stringify(rest), model };
}
