import { LIMITS } from '../base/limits.ts';
import type { DeadLetter, Page, Run } from '../run/run.ts';
import { findDeadLetter, newestDeadLetters } from '../store/runs/dead-letters.ts';
import {
  type Ending,
  type Head,
  hasAskedAbout,
  listRuns,
  measureJournal,
  type RunFilter,
  readChildren,
  readEndings,
  readHead,
  readIntendedRunId,
  readJournal,
  readRun,
  type Span,
} from '../store/runs/reading.ts';
import type { Store } from '../store/store.ts';
import { checkId, noSuchRun } from './lookup.ts';

export type { RunFilter, Span };

/** A run and its sub-agents' runs, oldest first. */
export interface RunTree {
  run: Run;
  children: RunTree[];
}

type Bounds = Omit<Parameters<typeof measureJournal>[1], 'runId'>;

const RUNS_A_READ = 50;
// No index leads from a run's id to the dead letter of its rejected goal, so only this many of the newest are searched.
const DEAD_LETTERS_SEARCHED = 1000;

/**
 * The one reader of runs and their journals, and the only code above the store that knows where they are kept.
 * `get`, `tree`, `head` and `measure` throw `not_found` if there is no such run.
 */
export class RunReader {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  find(id: string): Promise<Run | undefined> {
    return readRun(this.#store, id);
  }

  async get(id: string): Promise<Run> {
    return found(id, await this.find(checkId(id)));
  }

  /** A page of runs, newest first. It ends early, with a cursor, once their answers and pending calls are large. */
  async list(filter: RunFilter, limit: number, after?: string | null): Promise<Page<Run>> {
    const items: Run[] = [];
    let cursor = after;
    for (let left = limit, bytes = 0; ; left -= RUNS_A_READ) {
      const page = await listRuns(this.#store, filter, Math.min(left, RUNS_A_READ), cursor);
      items.push(...page.items);
      cursor = page.cursor;
      if (cursor === null || left <= RUNS_A_READ) return { items, cursor };
      bytes += JSON.stringify(page.items).length;
      if (bytes >= LIMITS.pageBytes) return { items, cursor };
    }
  }

  async tree(id: string): Promise<RunTree> {
    return this.#withChildren(await this.get(id));
  }

  /** The journal's length, the run's status and its unfinished step, all read at one instant. */
  async head(id: string): Promise<Head> {
    return found(id, await readHead(this.#store, checkId(id)));
  }

  /** How many journal entries fit within `bounds`, and their size, without reading them. */
  async measure(id: string, bounds: Bounds): Promise<Span> {
    return found(id, await measureJournal(this.#store, { runId: id, ...bounds }));
  }

  /** The journal's entries `from` up to, but not including, `to`. */
  journal(id: string, from: number, to: number): Promise<Buffer[]> {
    return readJournal(this.#store, id, from, to);
  }

  /** Whether a person is being asked about the call, or has decided on it. */
  hasAskedAbout(id: string, callId: string): Promise<boolean> {
    return hasAskedAbout(this.#store, id, callId);
  }

  /** The status, cost and answer of the run of each of a backlog's rows, where it has one. */
  endings(backlog: { name: string; uid: string }, rowIds: string[]): Promise<(Ending | undefined)[]> {
    return readEndings(this.#store, backlog, rowIds);
  }

  /** The dead letter that explains why there is no such run: that of a rejected goal, by its own id or its goal's. */
  async findRejectedGoal(id: string): Promise<DeadLetter | undefined> {
    const named = await findDeadLetter(this.#store, id);
    if (named?.kind === 'goal') return named;
    const goals = (await newestDeadLetters(this.#store, {}, DEAD_LETTERS_SEARCHED)).filter(
      ({ kind }) => kind === 'goal',
    );
    const runIds = await Promise.all(goals.map((goal) => readIntendedRunId(this.#store, goal.id)));
    return goals[runIds.indexOf(id)];
  }

  async #withChildren(run: Run): Promise<RunTree> {
    const ids = run.children > 0 ? await readChildren(this.#store, run.id) : [];
    const runs = await Promise.all(ids.map((id) => this.find(id)));
    return { run, children: await Promise.all(runs.flatMap((child) => (child ? [this.#withChildren(child)] : []))) };
  }
}

/** Each run of a tree with its depth, a parent before its children. */
export function flatten({ run, children }: RunTree, depth = 0): { run: Run; depth: number }[] {
  return [{ run, depth }, ...children.flatMap((child) => flatten(child, depth + 1))];
}

function found<Value>(id: string, value: Value | undefined): Value {
  if (value === undefined) throw noSuchRun(id);
  return value;
}
