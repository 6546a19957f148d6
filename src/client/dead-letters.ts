import { z } from 'zod';
import { check, StepherdError } from '../base/errors.ts';
import { nameSchema, runIdSchema } from '../run/names.ts';
import type { DeadLetter, Page } from '../run/run.ts';
import { requeueWebhook } from '../store/fleet/webhooks.ts';
import {
  type DeadLetterFilter,
  type DeadLetterGroup,
  findDeadLetter,
  groupDeadLetters,
  newestDeadLetters,
  oldestDeadLetters,
  removeDeadLetter,
  type Stamped,
} from '../store/runs/dead-letters.ts';
import { redriveRun } from '../store/runs/decisions.ts';
import { readRejectedGoal } from '../store/runs/rejected-goals.ts';
import type { Store } from '../store/store.ts';
import { type Paging, pagingSchema } from './paging.ts';
import { enqueuePayload } from './payloads.ts';

export type { DeadLetterFilter, DeadLetterGroup };

export interface RedriveOptions {
  /** Begin again from the goal, on today's definition of the agent. Default: false. */
  restart?: boolean;
  /** A new dollar limit for the run's whole life, which may be above its agent's. */
  maxUsd?: number;
}

/** Which dead letters to act on. Those given must all match. */
export interface Selection extends DeadLetterFilter {
  ids?: string[];
  all?: boolean;
  /** At most this many, oldest first. */
  limit?: number;
  /** Change nothing, and only say which. */
  dryRun?: boolean;
}

export interface BulkResult {
  count: number;
  ids: string[];
  dryRun: boolean;
}

const filter = { agent: nameSchema.optional(), reason: nameSchema.optional() };
export const redriveSchema = z.strictObject({
  restart: z.boolean().optional(),
  maxUsd: z.number().positive().optional(),
});
export const deadLetterListSchema = pagingSchema.extend(filter);
export const selectionSchema = z.strictObject({
  ...filter,
  ids: z.array(runIdSchema).optional(),
  all: z.boolean().optional(),
  limit: z.int().positive().optional(),
  dryRun: z.boolean().default(false),
});
export const bulkRedriveSchema = selectionSchema.extend(redriveSchema.shape);

/** Gives whether it did anything to the dead letter. */
type Action = (deadLetter: DeadLetter) => Promise<boolean>;

const AT_ONCE = 200;

export class DeadLetters {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Newest first. */
  async list(options: DeadLetterFilter & Paging = {}): Promise<Page<DeadLetter>> {
    const { limit, cursor, ...filter } = check(deadLetterListSchema, options, 'The filter');
    const deadLetters = await newestDeadLetters(this.#store, filter, limit + 1, cursor);
    const page = deadLetters.slice(0, limit);
    return {
      items: page.map(({ stamp: _stamp, ...deadLetter }) => deadLetter),
      cursor: deadLetters.length > limit ? String(page.at(-1)?.stamp) : null,
    };
  }

  /** With its whole payload. Throws `not_found` if there is no such dead letter. */
  async get(id: string): Promise<DeadLetter> {
    const found = await findDeadLetter(this.#store, check(runIdSchema, id, 'The id'), { withPayload: true });
    if (!found) throw new StepherdError('not_found', `There is no dead letter ${JSON.stringify(id)}.`);
    const { stamp: _stamp, ...deadLetter } = found;
    return deadLetter;
  }

  /** By agent and reason, largest first. */
  async groups(options: DeadLetterFilter = {}): Promise<DeadLetterGroup[]> {
    const wanted = check(z.strictObject(filter), options, 'The filter');
    return (await groupDeadLetters(this.#store)).filter((group) => matches(group, wanted));
  }

  /**
   * Runs go behind new goals, so that a large redrive is not a second incident. A webhook is sent again. A goal is
   * enqueued again; if it is refused again it stays, and is not counted.
   */
  async redrive(options: Selection & RedriveOptions): Promise<BulkResult> {
    const { restart, maxUsd, ...selection } = check(bulkRedriveSchema, options, 'The selection');
    return this.#each(selection, (deadLetter) => this.#redriveOne(deadLetter, { restart, maxUsd }));
  }

  /** @internal Redrives only what had failed by `time`, which is what a page drawn then showed. Gives how many. */
  async redriveFailedBy(selection: Selection, time: string): Promise<number> {
    // A stamp is in microseconds.
    const lastStamp = Date.parse(time) * 1000 + 999;
    return (await this.#each({ ...selection, all: true }, (deadLetter) => this.#redriveOne(deadLetter), lastStamp))
      .count;
  }

  /** Deletes goals and webhooks. Runs stay `failed`, and are then kept only as long as other ended runs. */
  async remove(options: Selection): Promise<BulkResult> {
    return this.#each(check(selectionSchema, options, 'The selection'), ({ id }) =>
      removeDeadLetter(this.#store, { id }),
    );
  }

  async #redriveOne({ id, kind }: DeadLetter, options: RedriveOptions = {}): Promise<boolean> {
    if (kind === 'webhook') return requeueWebhook(this.#store, { id });
    if (kind === 'run') return (await redriveRun(this.#store, { runId: id, ...options, bulk: true })) === 'redriven';
    const goal = await readRejectedGoal(this.#store, id);
    if (!goal || (await enqueuePayload(this.#store, goal.payload, goal.runId))) return false;
    return removeDeadLetter(this.#store, { id });
  }

  async #each(selection: Selection, act: Action, lastStamp?: number): Promise<BulkResult> {
    const { dryRun = false } = selection;
    const ids: string[] = [];
    for await (const deadLetters of this.#select(selection, lastStamp)) {
      const done = dryRun ? deadLetters.map(() => true) : await actOnEach(deadLetters, act);
      ids.push(...deadLetters.filter((_, index) => done[index]).map(({ id }) => id));
    }
    return { count: ids.length, ids, dryRun };
  }

  async *#select(
    { ids, all, limit = Number.POSITIVE_INFINITY, ...filter }: Selection,
    lastStamp?: number,
  ): AsyncGenerator<Stamped[]> {
    if (ids) {
      const deadLetters = await Promise.all([...new Set(ids)].map((id) => this.#find(id)));
      deadLetters.sort((a, b) => a.stamp - b.stamp);
      const chosen = deadLetters.filter((deadLetter) => matches(deadLetter, filter)).slice(0, limit);
      while (chosen.length > 0) yield chosen.splice(0, AT_ONCE);
      return;
    }
    if (!all && !filter.agent && !filter.reason) {
      throw new StepherdError('invalid', 'Say which dead letters: give ids, an agent or a reason, or ask for all.');
    }

    // Stop at the dead letter that is newest now, or a run that fails again would be redriven for ever.
    const upTo = lastStamp ?? (await newestDeadLetters(this.#store, filter, 1))[0]?.stamp;
    for (let left = limit, after = 0; upTo && left > 0; ) {
      const deadLetters = await oldestDeadLetters(this.#store, filter, Math.min(left, AT_ONCE), after, upTo);
      const last = deadLetters.at(-1);
      if (!last) return;
      yield deadLetters;
      left -= deadLetters.length;
      after = last.stamp;
    }
  }

  async #find(id: string): Promise<Stamped> {
    const deadLetter = await findDeadLetter(this.#store, id);
    if (deadLetter) return deadLetter;
    throw new StepherdError('not_found', `There is no dead letter ${JSON.stringify(id)}, so nothing was changed.`);
  }
}

/** Goals go one at a time, which keeps their order and holds only one payload in memory. */
async function actOnEach(deadLetters: DeadLetter[], act: Action): Promise<boolean[]> {
  const done = await Promise.all(deadLetters.map((deadLetter) => deadLetter.kind !== 'goal' && act(deadLetter)));
  for (const [index, deadLetter] of deadLetters.entries())
    if (deadLetter.kind === 'goal') done[index] = await act(deadLetter);
  return done;
}

function matches(deadLetter: Pick<DeadLetter, 'agent' | 'reason'>, { agent, reason }: DeadLetterFilter): boolean {
  return (!agent || deadLetter.agent === agent) && (!reason || deadLetter.reason === reason);
}
