import type { Json, JsonObject } from '../base/json.ts';
import type { Reason, Status } from './run.ts';

export const MODES = ['live', 'batch'] as const;
export type Mode = (typeof MODES)[number];

/** One row of a backlog's file: its cells, by column. */
export type Row = JsonObject;

export interface Backlog {
  name: string;
  agent: string;
  /** Set where the backlog has its own in place of the agent's. */
  model: string | null;
  effort: string | null;
  mode: Mode;
  /**
   * - `loading`: its rows are being taken in, or whoever was doing so has stopped.
   * - `waiting`: nothing goes on until a person raises the cap (`budget`) or decides on some rows.
   * - `paused`: by a person, because its rows were failing, or after the sample of an estimate.
   * - `finished`: every row has ended, in whatever way.
   */
  status: 'loading' | 'running' | 'waiting' | 'paused' | 'finished' | 'cancelled';
  reason: string | null;
  message: string | null;
  /** Something to know about its batches or its deadline. */
  remark: string | null;
  rows: RowCounts;
  maxUsd: number;
  /** What replies have been reported to cost. */
  spentUsd: number;
  /** Calls lost in a crash, at their worst case. They count against the cap. */
  lostUsd: number;
  /** Set aside for calls in flight. */
  reservedUsd: number;
  /** What all its rows will have cost, once some have completed. */
  projectedUsd: number | null;
  timeLeftMs: number | null;
  /** What all its rows would cost in each mode, judging by those that ran live. */
  forecast: Forecast | null;
  /** Message Batches sent so far. */
  batches: number;
  finishBy: string | null;
  /** The columns of its rows, in order. */
  columns: string[];
  /** Paths that whoever started it keeps with it. The fleet never opens them. */
  files: Record<string, string>;
  createdAt: string;
}

export interface RowCounts {
  total: number;
  completed: number;
  /** Ended in any other way: failed, refused, escalated or cancelled. */
  failed: number;
  /** For a person, or for money. */
  waiting: number;
  underWay: number;
  notStarted: number;
}

export interface Range {
  low: number;
  likely: number;
  high: number;
}

export interface Forecast {
  /** How many rows it rests on. */
  rows: number;
  cheaper: Mode;
  live: { usd: Range; ms: Range };
  batch: { usd: Range; ms: Range };
}

/** A row and what has become of it. A row that has no run yet is `queued`, or shares its backlog's fate. */
export interface RowResult {
  id: string;
  runId: string;
  cells: Row;
  status: Status;
  reason: Reason | null;
  message: string | null;
  costUsd: number | null;
  output: Json;
}

/** With the backlog's own random part, so that no other goal can have it. */
export function rowRunId({ name, uid }: { name: string; uid: string }, rowId: string): string {
  return `${name}~${uid}/${rowId}`;
}

/** The backlog and the row that a run's id names, if it has the form of a row's. */
export function rowOfRun(runId: string): { backlog: string; id: string } | undefined {
  const [, backlog, id] = /^([\w-]+)~\w+\/(.*)/s.exec(runId) ?? [];
  return backlog ? { backlog, id: id as string } : undefined;
}
