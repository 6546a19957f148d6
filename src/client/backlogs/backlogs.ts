import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { EFFORTS, type Effort } from '../../agent/agent.ts';
import { check, StepherdError } from '../../base/errors.ts';
import { fingerprint } from '../../base/json.ts';
import { LIMITS } from '../../base/limits.ts';
import { type Backlog, MODES, type Mode, type RowResult } from '../../run/backlog.ts';
import { nameSchema } from '../../run/names.ts';
import {
  type BacklogRecord,
  listBacklogNames,
  readBacklog,
  type Steering,
  steerBacklog,
} from '../../store/backlogs/record.ts';
import { deleteBacklog, openRuns, readIds, startFirst } from '../../store/backlogs/rows.ts';
import { slotsByAgent } from '../../store/fleet/workers.ts';
import { cancelRun, redriveRun } from '../../store/runs/decisions.ts';
import type { Store } from '../../store/store.ts';
import { type RedriveOptions, redriveSchema } from '../dead-letters.ts';
import type { RunReader } from '../reader.ts';
import { serialise } from '../serialise.ts';
import { countRows, describeBacklog } from './forecast.ts';
import { loadRows } from './loading.ts';
import { readResults, resultsOf } from './results.ts';
import type { Source } from './row-checker.ts';

export interface ResumeOptions {
  /** The cap on all that the backlog spends, what it has spent included. */
  maxUsd?: number;
  /** `batch` costs half, and takes up to a day a step. Default: `live`. */
  mode?: Mode;
  /** In batch mode, moves to live calls in time to end within this long, unless the cap could not pay for them. */
  finishInMs?: number;
  /** Paths to keep with the backlog, in place of any earlier ones. The fleet never opens them. */
  files?: Record<string, string>;
}

export interface BacklogOptions extends Source, ResumeOptions {
  name: string;
  agent: string;
  maxUsd: number;
  /** A template, such as `{{Subject}}: {{Body}}`. Default: the goal is the row itself. */
  goal?: string;
  /** Default: a row's id comes from its cells, and its count among identical rows. */
  idColumn?: string;
  /** The context of every row's run. */
  context?: Record<string, unknown>;
  /** In place of the agent's. */
  model?: string;
  effort?: Effort;
}

export interface Estimate {
  backlog: Backlog;
  sample: RowResult[];
}

const usd = z.number().positive().max(1_000_000);
export const resumeSchema = z.strictObject({
  maxUsd: usd.optional(),
  mode: z.enum(MODES).optional(),
  finishInMs: z.int().positive().optional(),
  files: z.record(z.string(), z.string()).optional(),
});
export const backlogSchema = resumeSchema.extend({
  name: nameSchema,
  agent: nameSchema,
  maxUsd: usd,
  goal: z
    .string()
    .regex(/\{\{.+?\}\}/, 'name a column, as in {{Subject}}, or every row would have the same goal')
    .optional(),
  idColumn: z.string().min(1).optional(),
  context: z.record(z.string(), z.unknown()).optional(),
  model: z.string().regex(/^\S+$/).optional(),
  effort: z.enum(EFFORTS).optional(),
  limit: z.int().positive().optional(),
  columns: z.array(z.string()).optional(),
  placeOf: z.custom<Source['placeOf']>((value) => typeof value === 'function').optional(),
  rows: z.custom<Source['rows']>(
    (rows) => typeof rows === 'object' && rows !== null && (Symbol.iterator in rows || Symbol.asyncIterator in rows),
    'expected a list of rows',
  ),
});
const sampleSchema = z.int().min(1).max(1000).default(20);

const POLL_MS = 250;
const STOPPING_MS = 5000;

export class Backlogs {
  readonly #store: Store;
  readonly #runs: RunReader;

  constructor(store: Store, runs: RunReader) {
    this.#runs = runs;
    this.#store = store;
  }

  /**
   * Checks every row, and only then adds any. Called again, it adds the rows that are new and carries on, with the
   * mode, deadline, model and effort that it had unless others are given.
   */
  async start(options: BacklogOptions): Promise<Backlog> {
    const { name, steering } = await this.#load(options);
    return this.#steer(name, { ...steering, state: 'running' });
  }

  /** Takes the rows in, runs a random sample of them live, and pauses. `start` or `resume` then runs the rest. */
  async estimate({
    sample,
    signal,
    ...options
  }: BacklogOptions & { sample?: number; signal?: AbortSignal }): Promise<Estimate> {
    const size = check(sampleSchema, sample, "The sample's size");
    const before = await readBacklog(this.#store, check(nameSchema, options.name, "The backlog's name"));
    if (before?.state === 'running' && before.started < before.total) {
      throw new StepherdError(
        'conflict',
        `The backlog "${before.name}" is running, and its status has a forecast already.`,
      );
    }
    const { name, steering } = await this.#load(options);
    const record = await this.#read(name);
    const ids = await this.#pick(record, size);
    const runs = await this.#runs.endings(record, ids);
    const unrun = ids.filter((_, index) => !runs[index]);
    await startFirst(this.#store, name, unrun);
    await this.#steer(name, { ...steering, state: 'sampling', sample: record.started + unrun.length });

    const backlog = await this.wait(name, { signal });
    return { backlog, sample: await resultsOf(this.#store, this.#runs, record, backlog, ids) };
  }

  async get(name: string): Promise<Backlog> {
    return (await this.#look(name)).backlog;
  }

  /** Newest first. */
  async list(): Promise<Backlog[]> {
    const [names, slots] = await Promise.all([listBacklogNames(this.#store), slotsByAgent(this.#store)]);
    const records = await Promise.all(names.map((name) => readBacklog(this.#store, name)));
    return records.flatMap((record) => (record ? [describeBacklog(record, slots.get(record.recipe.agent) ?? 0)] : []));
  }

  /** Yields the backlog a few times a second, until it is no longer running and its calls in flight have ended. */
  async *watch(name: string, { signal }: { signal?: AbortSignal } = {}): AsyncGenerator<Backlog> {
    let seen = await this.#look(name);
    for (;;) {
      yield seen.backlog;
      if (seen.isAtRest) return;
      await sleep(POLL_MS, undefined, { signal }).catch(() => signal?.throwIfAborted());
      // The backlog outlives a restart of Redis, and so does the watching.
      seen = await this.#look(name).catch((error) =>
        error.code === 'unavailable' && this.#store.isOpen ? seen : Promise.reject(error),
      );
    }
  }

  async wait(name: string, options: { signal?: AbortSignal } = {}): Promise<Backlog> {
    let last: Backlog | undefined;
    for await (const backlog of this.watch(name, options)) last = backlog;
    return last as Backlog;
  }

  /** Every row, in the order of its file, with what has become of it so far. */
  async *rows(name: string, { from = 0 }: { from?: number } = {}): AsyncGenerator<RowResult> {
    yield* readResults(
      this.#store,
      this.#runs,
      await this.#read(name),
      check(z.int().nonnegative(), from, 'The first row'),
    );
  }

  /** No row begins another step. Calls in flight, and batches that have been sent, still end and are recorded. */
  pause(name: string): Promise<Backlog> {
    return this.#steer(name, { state: 'paused' });
  }

  async resume(name: string, options: ResumeOptions = {}): Promise<Backlog> {
    const { finishInMs, ...changes } = check(resumeSchema, options, 'An option');
    return this.#steer(name, { ...changes, state: 'running', finishBy: finishInMs && Date.now() + finishInMs });
  }

  /** For good. What has been done can still be exported. */
  async cancel(name: string): Promise<Backlog> {
    await this.#read(name);
    await steerBacklog(this.#store, name, { state: 'cancelled' });
    let cursor = '0';
    do {
      const page = await openRuns(this.#store, name, cursor);
      await Promise.all(page.ids.map((id) => cancelRun(this.#store, id, 'Its backlog was cancelled.')));
      cursor = page.cursor;
    } while (cursor !== '0');
    return this.get(name);
  }

  /** Redrives its failed rows, and resumes it. */
  async redrive(name: string, options: RedriveOptions = {}): Promise<{ count: number }> {
    const redrive = check(redriveSchema, options, 'An option');
    await this.resume(name);
    let count = 0;
    for await (const { runId, status } of this.rows(name)) {
      if (status === 'failed' && (await this.#redriveRow(runId, redrive))) count += 1;
    }
    return { count };
  }

  /** @internal Redrives only the rows that had failed by `time`, which are those that a page drawn then showed. */
  async redriveFailedBy(name: string, time: string): Promise<number> {
    let count = 0;
    for await (const { runId, status } of this.rows(name)) {
      const run = status === 'failed' && (await this.#runs.find(runId));
      if (!run || Date.parse(run.updatedAt) > Date.parse(time)) continue;
      // Resumed only now, since a form that has nothing left to redrive must not undo a pause.
      if (count === 0) await this.resume(name);
      if (await this.#redriveRow(runId)) count += 1;
    }
    return count;
  }

  /** Deletes it, with its rows and their runs. One that is still running must be cancelled first. */
  async remove(name: string): Promise<void> {
    if ((await this.get(name)).status === 'running') {
      throw new StepherdError('conflict', `The backlog "${name}" is running: cancel it first.`);
    }
    await this.cancel(name);
    // A live call takes a moment to stop. If it takes longer, the refusal below says so.
    await this.wait(name, { signal: AbortSignal.timeout(STOPPING_MS) }).catch(() => {});
    const record = await this.#read(name);
    if (countRows(record).underWay + record.batchesOpen + record.pooled > 0) {
      throw new StepherdError(
        'conflict',
        `The backlog "${name}" is cancelled, but a worker has yet to settle its calls in flight: try again then.`,
      );
    }
    await deleteBacklog(this.#store, record);
  }

  async #redriveRow(runId: string, options: RedriveOptions = {}): Promise<boolean> {
    return (await redriveRun(this.#store, { runId, ...options, bulk: true })) === 'redriven';
  }

  async #load(options: BacklogOptions): Promise<{ name: string; steering: Omit<Steering, 'state'> }> {
    const { name, agent, goal, idColumn, context, maxUsd, mode, finishInMs, model, effort, files, ...source } = check(
      backlogSchema,
      options,
      'The backlog',
    );
    // Giving a mode clears the old deadline, and giving another model clears the old effort.
    const finishBy = finishInMs ? Date.now() + finishInMs : mode && 0;
    const recipe = {
      agent,
      goal,
      idColumn,
      context: context && JSON.parse(serialise('context', context, LIMITS.contextBytes)),
    };
    await loadRows(this.#store, this.#runs, name, recipe, source);
    const stored = await this.#read(name);
    const choice =
      model && model !== stored.model ? { model, effort } : { model: stored.model, effort: effort ?? stored.effort };
    return { name, steering: { maxUsd, mode, finishBy, files, choice } };
  }

  /** Picks the sample. It is the same each time for one backlog, so a second estimate reuses the first one's runs. */
  async #pick({ name, uid, total }: BacklogRecord, size: number): Promise<string[]> {
    const places = new Set<number>();
    for (let draw = 0; places.size < Math.min(size, total); draw += 1) {
      places.add(Buffer.from(fingerprint([uid, draw]), 'base64url').readUIntBE(0, 6) % total);
    }
    const sorted = [...places].sort((a, b) => a - b);
    return (await Promise.all(sorted.map((place) => readIds(this.#store, 'order', name, place, 1)))).flat();
  }

  async #steer(name: string, steering: Steering): Promise<Backlog> {
    const outcome = await steerBacklog(this.#store, check(nameSchema, name, "The backlog's name"), steering);
    if (outcome === 'loading') {
      throw new StepherdError('conflict', `Not all the rows of "${name}" were taken in: start it again with its file.`);
    }
    if (outcome === 'cancelled')
      throw new StepherdError('conflict', `The backlog "${name}" was cancelled, and cannot go on.`);
    return this.get(name);
  }

  async #look(name: string): Promise<{ backlog: Backlog; isAtRest: boolean }> {
    const [record, slots] = await Promise.all([this.#read(name), slotsByAgent(this.#store)]);
    const ownSlots = slots.get(record.recipe.agent) ?? 0;
    const backlog = describeBacklog(record, ownSlots);
    const isInStep = ownSlots > 0 && record.counts.some(({ status, count }) => status === 'running' && count > 0);
    return { backlog, isAtRest: backlog.status !== 'running' && !isInStep };
  }

  async #read(name: string): Promise<BacklogRecord> {
    const record = await readBacklog(this.#store, check(nameSchema, name, "The backlog's name"));
    if (record) return record;
    throw new StepherdError(
      'not_found',
      `There is no backlog "${name}": "stepherd backlog list" shows those that there are.`,
    );
  }
}
