import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { goalEntry } from '../../run/journal-format.ts';
import { table } from '../lua/call.ts';
import { script } from '../lua/script.ts';
import { PIECE_BYTES } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { EARLY, type Predecessor, Turns } from './turns.ts';

interface NewRun {
  id: string;
  agent: string;
  /** JSON. */
  goal: string;
  /** JSON. */
  context: string;
  /** Two goals with one id are the same goal if this is the same. */
  fingerprint: string;
  limits: { maxUsd?: number; timeoutMs?: number };
  traceparent?: string;
  group?: string;
  start?: Start;
  row?: Membership;
}

/** When a run is to queue. A delay is counted on Redis's clock. */
export type Start = { afterMs: number } | { atMs: number };

/** The backlog of which a run is a row, and that row's `id`. */
export interface Membership {
  name: string;
  uid: string;
  id: string;
  /** It makes live calls whatever the backlog's mode. */
  live: boolean;
}

type Created = 'created' | 'exists' | 'conflict' | 'stopped';

const create = script('runs/create', {
  access: 'write',
  gathered: true,
  args: {
    id: 'text',
    uid: 'text',
    agent: 'text',
    fingerprint: 'text',
    context: 'text',
    fields: 'fields',
    goalEntry: 'large',
    start: table<(Start & { message: string }) | undefined>(),
    after: table<Predecessor | undefined>(),
    row: table<Membership | undefined>(),
  },
  reply: z.enum(['created', 'exists', 'conflict', 'stopped', EARLY]),
});

/** Random, and fit to be part of a job's id. */
export function newUid(): string {
  return `r${randomBytes(11).toString('base64url')}`;
}

const turnsOf = new WeakMap<Store, Turns>();

/** The runs of a group are made in the order of the calls to this, whether or not each is awaited. */
export function createRun(store: Store, run: NewRun): Promise<Created> {
  const uid = newUid();
  if (run.group === undefined) return send(store, run, uid) as Promise<Created>;
  const turns = turnsOf.get(store) ?? new Turns();
  turnsOf.set(store, turns);
  return turns.take<Created>(`${run.agent}|${run.group}`, { id: run.id, uid }, async (after) =>
    // A large goal waits for its turn here, so that it is not uploaded twice.
    after && run.goal.length > PIECE_BYTES ? EARLY : send(store, run, uid, after && { id: after.id, uid: after.uid }),
  );
}

function send(store: Store, run: NewRun, uid: string, after?: Predecessor): Promise<Created | typeof EARLY> {
  const { id, traceparent, group, row } = run;
  const limits = JSON.stringify(run.limits);
  // If a fail-over loses a row's run, the row is started again, and its writes must have the same keys.
  const asRow = row && { backlog: row.name, live: Number(row.live), rootUid: id };
  const fields = { limits: limits === '{}' ? undefined : limits, traceparent, group, ...asRow };
  const start = run.start && { ...run.start, message: describe(run.start) };
  return create(store, { ...run, uid, after, start, fields, goalEntry: goalEntry(run.goal) });
}

function describe(start: Start): string {
  return `It starts at ${new Date('atMs' in start ? start.atMs : Date.now() + start.afterMs).toISOString()}.`;
}
