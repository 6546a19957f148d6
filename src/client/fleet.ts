import { z } from 'zod';
import { check, StepherdError } from '../base/errors.ts';
import { durationSchema, nameSchema } from '../run/names.ts';
import { type Call, hasEnded, needsPerson, type Page, type Run, type RunEvent, STATUSES } from '../run/run.ts';
import { setPaused } from '../store/limits/holds.ts';
import { cancelRun, redriveRun } from '../store/runs/decisions.ts';
import type { Store } from '../store/store.ts';
import { type Activity, type ActivityOptions, readActivity } from './activity.ts';
import { Backlogs } from './backlogs/backlogs.ts';
import { ownerOfCall, readCalls } from './calls.ts';
import { DeadLetters, type RedriveOptions, redriveSchema } from './dead-letters.ts';
import {
  type Approval,
  approve,
  type BulkResolution,
  type Denial,
  denialSchema,
  deny,
  NotWaiting,
  type Resolution,
  type ResolvedCalls,
  resolve,
  resolveAll,
} from './decisions.ts';
import { type Enqueued, enqueue, type Goal } from './goals.ts';
import { checkId, childHasEnded, noSuchRun } from './lookup.ts';
import { type SendOptions, send } from './messages.ts';
import { type FleetMetrics, readMetrics } from './metrics.ts';
import { type Paging, pagingSchema } from './paging.ts';
import { purge } from './purge.ts';
import { type RunFilter, RunReader, type RunTree } from './reader.ts';
import { JournalCursor, type Slice } from './slices.ts';
import { type FleetStatus, readStatus } from './status.ts';
import { readTimeline, type Timeline, type TimelineOptions } from './timeline.ts';
import { Watcher } from './watcher.ts';

export interface WaitOptions {
  /** `ended` waits on through a wait for a person. Default: `settled`, which does not. */
  until?: 'settled' | 'ended';
  /** Then it throws `timeout`, and the run goes on. Default: none. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface WatchOptions extends WaitOptions {
  /** The id of the last event already seen. Default: start from the goal. */
  after?: number;
}

const waitSchema = z.strictObject({
  until: z.enum(['settled', 'ended']).default('settled'),
  timeoutMs: durationSchema.optional(),
  signal: z.instanceof(AbortSignal).optional(),
});
const watchSchema = waitSchema.extend({ after: z.int().min(-1).default(-1) });
export const listSchema = pagingSchema.extend({
  agent: nameSchema.optional(),
  status: z.enum(STATUSES).optional(),
  reason: nameSchema.optional(),
});

/** The one client, which the CLI and the server also call. Every failure is a `StepherdError`. */
export class Fleet {
  readonly deadLetters: DeadLetters;
  readonly backlogs: Backlogs;
  /** @internal */
  readonly store: Store;
  /** @internal */
  readonly runs: RunReader;
  readonly #watcher: Watcher;

  constructor(store: Store) {
    this.store = store;
    this.runs = new RunReader(store);
    this.#watcher = new Watcher(store);
    this.deadLetters = new DeadLetters(store);
    this.backlogs = new Backlogs(store, this.runs);
  }

  /** Once this resolves, the goal is stored and will be worked on. */
  enqueue(goal: Goal): Promise<Enqueued> {
    return enqueue(this.store, goal);
  }

  /** Throws `not_found` if there is no such run. */
  async get(id: string): Promise<Run> {
    return this.runs.get(id);
  }

  /** Waits until the run ends or needs a person. */
  async wait(id: string, options: WaitOptions = {}): Promise<Run> {
    const { until, ...limits } = check(waitSchema, options, 'An option');
    for await (const run of this.#watcher.follow(`status:${id}`, () => this.get(id), { id, ...limits })) {
      if (isOver(run, until)) return run;
    }
    throw new Error('unreachable: following ends only by throwing');
  }

  /** Yields the run's events, those past and then each as it happens, for as long as `wait` would wait. */
  async *watch(id: string, options: WatchOptions = {}): AsyncGenerator<RunEvent> {
    for await (const slice of this.watchSlices(id, options)) yield* await slice.read();
  }

  /** @internal As `watch`, for a reader that makes room for each slice before it reads it. */
  async *watchSlices(id: string, options: WatchOptions): AsyncGenerator<Slice> {
    const { until, after, ...limits } = check(watchSchema, options, 'An option');
    const cursor = new JournalCursor(this.runs, id, after);
    for await (const { span, slice } of this.#watcher.follow(`journal:${id}`, () => cursor.look(), { id, ...limits })) {
      yield* cursor.catchUp(span.length, slice);
      if (cursor.hasReached(span.length) && isOver(span, until)) return;
    }
  }

  /** The run's events so far, oldest first. */
  timeline(id: string, options: TimelineOptions = {}): Promise<Timeline> {
    return readTimeline(this.runs, id, options);
  }

  /** The run with its sub-agents' runs, and theirs. */
  async tree(id: string): Promise<RunTree> {
    return this.runs.tree(id);
  }

  /** Every call of the run, oldest first, those under way included. */
  async calls(id: string): Promise<Call[]> {
    const calls: Call[] = [];
    for await (const call of readCalls(this.runs, id)) calls.push(call);
    return calls;
  }

  /** Newest first. A page of large runs may have fewer than `limit`, and only a null `cursor` marks the last. */
  async list(options: RunFilter & Paging = {}): Promise<Page<Run>> {
    const { limit, cursor, ...filter } = check(listSchema, options, 'The filter');
    return this.runs.list(filter, limit, cursor);
  }

  /** Lets a pending call run, with exactly the input shown. Repeating a decision changes nothing. */
  async approve(id: string, callId: string, options: Approval = {}): Promise<Run> {
    return this.#decided(id, callId, (runId) => approve(this.store, runId, callId, options));
  }

  /** The call does not run, and the model is told why. */
  async deny(id: string, callId: string, options: Denial = {}): Promise<Run> {
    return this.#decided(id, callId, (runId) => deny(this.store, runId, callId, options));
  }

  /** Says what became of a write whose outcome is unknown. */
  async resolve(id: string, callId: string, options: Resolution): Promise<Run> {
    return this.#decided(id, callId, (runId) => resolve(this.store, runId, callId, options));
  }

  /** Says the same of every waiting call to one tool, oldest run first. */
  resolveAll(options: BulkResolution): Promise<ResolvedCalls> {
    return resolveAll(this.store, this.runs, options);
  }

  /** No further call starts. A write that is under way finishes first, so the run may still be `running` here. */
  async cancel(id: string, options: Denial = {}): Promise<Run> {
    const { by, reason } = check(denialSchema, options, 'An option');
    await cancelRun(this.store, checkId(id), `Cancelled${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : '.'}`);
    return this.get(id);
  }

  /** Continues the conversation of an ended run. A live or waiting run gets the text at its next step. */
  async send(id: string, text: string, options: SendOptions = {}): Promise<Run> {
    await send(this.store, id, text, options);
    return this.get(id);
  }

  /** Resumes a failed run at the step that failed, with its limits' counts reset. No finished write is repeated. */
  async redrive(id: string, options: RedriveOptions = {}): Promise<Run> {
    const outcome = await redriveRun(this.store, { runId: checkId(id), ...check(redriveSchema, options, 'An option') });
    if (outcome === 'child') throw childHasEnded(id);
    if (outcome === 'deleting') throw noSuchRun(id);
    if (outcome === 'redriven' || outcome === 'not_found') return this.get(id);
    throw new StepherdError(
      'conflict',
      `The run ${JSON.stringify(id)} is ${outcome}: only a failed run can be redriven.`,
    );
  }

  /** Deletes an ended run for good, with its goal, context, transcript and results. A live run is a `conflict`. */
  purge(id: string): Promise<void> {
    return purge(this.store, id);
  }

  /** Holds one agent, or all, between steps. Goals are still accepted. */
  async pause(agent?: string): Promise<void> {
    await setPaused(this.store, check(nameSchema.optional(), agent, "The agent's name"), true);
  }

  /** Also lifts any hold on a model. */
  async resume(agent?: string): Promise<void> {
    await setPaused(this.store, check(nameSchema.optional(), agent, "The agent's name"), false);
  }

  /** Runs by agent and status, the live workers, and whatever holds an agent up. */
  status(): Promise<FleetStatus> {
    return readStatus(this.store);
  }

  /** The whole fleet's steps, spending and ended runs over the last hour or day. */
  activity(options: ActivityOptions = {}): Promise<Activity> {
    return readActivity(this.store, options);
  }

  /** The figures behind `/metrics`. */
  metrics(): Promise<FleetMetrics> {
    return readMetrics(this.store);
  }

  /** Any `wait` or `watch` still under way throws `unavailable`. */
  async close(): Promise<void> {
    this.#watcher.close();
    await this.store.close();
  }

  /** A sub-agent's call shows on its parent, so it can be decided there too. */
  async #decided(id: string, callId: string, decide: (runId: string) => Promise<void>): Promise<Run> {
    await decide(id).catch(async (error) => {
      if (!(error instanceof NotWaiting)) throw error;
      const owner = await ownerOfCall(this.runs, id, callId);
      if (owner === id) throw error;
      await decide(owner);
    });
    return this.get(id);
  }
}

function isOver(run: Pick<Run, 'status' | 'reason'>, until: WaitOptions['until']): boolean {
  return hasEnded(run) || (until === 'settled' && needsPerson(run));
}
