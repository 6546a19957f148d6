import { NEEDS_A_PERSON } from '../run/run.ts';

/**
 * - `loaded`: every script that changes the run reads it. `counted` is the same, as a number that starts at 0.
 * - `claimed`: a claim gives it to the worker.
 * - `shown`: people see it, in `get` and in webhooks.
 * - `untilItEnds`: it is deleted when the run ends, which is how a redrive or a follow-up starts afresh.
 */
type Use = 'loaded' | 'counted' | 'claimed' | 'shown' | 'untilItEnds';

/** The fields of the hash `run:<id>`. The names are stored data. */
const FIELDS = {
  uid: ['loaded', 'claimed'], // random, and never used again, unlike the id
  agent: ['loaded', 'shown'],
  status: ['loaded', 'shown'],
  reason: ['loaded', 'shown'],
  message: ['shown'],
  awaits: [], // the reason that its step gave for waiting, which a child that needs a person overrides
  polling: ['loaded', 'untilItEnds'], // the waits that its journal has noted, while it only polls
  order: ['loaded', 'shown'], // the stamp of its creation
  updated: ['shown'],
  fingerprint: [], // of its agent, goal and context
  context: ['claimed'],
  limits: ['claimed'], // the goal's own
  redrivenUsd: ['claimed'],
  traceparent: ['claimed'],
  group: ['loaded', 'shown'],
  job: ['loaded'], // the one job that may act, with its priority, its time, and how many the run has had
  priority: ['loaded'],
  due: ['counted'],
  turn: ['counted'],
  bulk: ['loaded', 'untilItEnds'], // its jobs go behind new goals
  owner: ['loaded', 'untilItEnds'], // the claim that holds it
  crashes: ['counted', 'claimed', 'untilItEnds'], // workers that have died on this step
  lost: ['claimed'], // model calls that they may have made, and that have not been counted
  signals: ['counted', 'claimed', 'untilItEnds'], // how often it has been woken
  open: ['loaded'], // its step's reply is saved
  tip: ['claimed'], // the claim that last appended a step
  steps: ['counted'],
  totals: ['claimed', 'shown'],
  counts: ['claimed', 'untilItEnds'],
  frozen: ['claimed'], // the version of its prompt, and its effort
  model: ['loaded', 'claimed'],
  output: ['shown'],
  unresolved: ['shown'],
  cancel: ['loaded', 'untilItEnds'], // the message of a cancel that its worker has yet to act on
  resume: ['untilItEnds'], // a follow-up has come since that cancel
  restart: ['loaded'],
  unread: ['loaded', 'shown'], // how many follow-ups are in its inbox
  inbox: [], // when they can be delivered
  deleting: [],
  reservation: [], // that of its live call
  parent: ['loaded', 'shown'],
  root: [],
  rootUid: ['claimed'],
  rootBacklog: [],
  depth: [],
  caps: ['claimed'], // those that it is under because its parent is
  namesakes: ['claimed'],
  children: ['claimed', 'shown'],
  descendants: [],
  childrenUsd: ['shown'],
  childrenUnpriced: ['shown'],
  reportedUsd: [], // how much of its cost the runs above it have been told
  backlog: ['loaded', 'claimed'], // a row also has sums for the forecast, each as `row:<name>`
  live: [], // it makes live calls whatever its backlog's mode
  request: ['claimed', 'untilItEnds'], // its call in a Message Batch, with the tokens that it asked for, and the answer
  asked: ['claimed'],
  answer: ['claimed', 'untilItEnds'],
} as const satisfies Record<string, Use[]>;

export type RunField = keyof typeof FIELDS;

/** Those that have that use, any of which may be missing. */
export type FieldsFor<Wanted extends Use> = {
  [Name in RunField as Wanted extends (typeof FIELDS)[Name][number] ? Name : never]?: string;
};

const namesFor = (...wanted: Use[]): string[] =>
  Object.entries<Use[]>(FIELDS).flatMap(([name, uses]) => (uses.some((use) => wanted.includes(use)) ? [name] : []));

/** What Lua gets from `require('shared/run-fields')`. */
export const RUN_FIELDS_FOR_LUA = {
  loaded: namesFor('loaded', 'counted'),
  counted: namesFor('counted'),
  claimed: namesFor('claimed'),
  shown: namesFor('shown'),
  untilItEnds: namesFor('untilItEnds'),
  needsPerson: Object.fromEntries(NEEDS_A_PERSON.map((reason) => [reason, true])),
};
