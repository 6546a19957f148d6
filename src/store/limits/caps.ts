/**
 * Dollar caps that hold across workers and crashes: a call's worst case is reserved in each of its caps before it is
 * made, and then settled at its real cost. Redis counts in whole billionths of a dollar.
 */
import { z } from 'zod';
import { table } from '../lua/call.ts';
import { count, flag, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { type Claim, FENCED, under } from '../runs/fence.ts';
import type { Store } from '../store.ts';

export const toNano = (usd: number): number => Math.ceil(usd * 1e9 - 1e-3) || 0;
export const toUsd = (nano: string | number | null | undefined): number => Number(nano ?? 0) / 1e9;

export interface Cap {
  /** What it is a cap on, such as `backlog:march`. */
  key: string;
  /** Unset if the limit is stored with the cap. Under an infinite one, calls are only counted. */
  limitUsd?: number;
  /** The count begins afresh with each of these, in UTC. Default: it never does. */
  period?: 'day';
  /** Nobody set it, so it does not keep a model with no known price from running. */
  byDefault?: boolean;
}

const TREE = 'children:';

/** On a run's sub-agents. A run that cannot afford a call under it fails, where under any other it waits. */
export const treeCap = (uid: string): Cap => ({ key: TREE + uid });
export const isTreeCap = ({ key }: Cap): boolean => key.startsWith(TREE);
export const backlogCap = (name: string): Cap => ({ key: `backlog:${name}` });
/** A day is counted even with no limit, since one may be set before it is over. */
export const dailyCap = (limitUsd?: number): Cap => ({
  key: 'day',
  period: 'day',
  limitUsd: limitUsd ?? Infinity,
  byDefault: limitUsd === undefined,
});

/** The scope under which a cap counts at this moment, and the span of its present period. */
export function scopeOf({ key, period }: Cap): { scope: string; startMs?: number; endMs?: number; isFleets?: boolean } {
  if (!period) return { scope: key };
  const date = new Date().toISOString().slice(0, 10);
  const startMs = Date.parse(date);
  return { scope: `${key}:${date}`, startMs, endMs: startMs + 24 * 3_600_000, isFleets: key === dailyCap().key };
}

export function capsToInherit(caps: Cap[]): string {
  return JSON.stringify(caps.map(({ key, byDefault }) => ({ scope: key, byDefault })));
}

export function inheritedCaps(stored = '[]'): Cap[] {
  const caps: { scope: string; byDefault?: boolean }[] = JSON.parse(stored);
  return caps.map(({ scope, byDefault }) => ({ key: scope, byDefault }));
}

export interface Wanted {
  id: string;
  caps: Cap[];
  inputUsd: number;
  usdPerToken: number;
  /** The length of reply to ask for, and the least that is worth asking for. */
  tokens: number;
  leastTokens: number;
  /** Most replies fit in `leastTokens`, so the call may go ahead with that, rather than wait for those in flight. */
  leastIsUsual: boolean;
  /** What server tools may spend, and the least with which the call is worth making. */
  passes?: { budgetUsd: number; leastUsd: number };
}

export type Reserved =
  | { kind: 'reserved'; maxTokens: number; passesUsd: number }
  /** It may fit once the calls in flight have settled. */
  | { kind: 'in_use' }
  /** `endMs` is when the period that refused it ends. */
  | { kind: 'spent'; cap: Cap; endMs?: number };

const reserveCall = script('limits/reserve', {
  args: { ...FENCED, id: 'text', call: table<object>(), caps: table<object[]>() },
  reply: record({ kind: z.enum(['reserved', 'in_use', 'spent']), tokens: count, passes: count, index: count }),
});

export async function reserve(store: Store, claim: Claim, wanted: Wanted): Promise<Reserved> {
  const { id, tokens, leastTokens, leastIsUsual, passes } = wanted;
  const prices = { input: toNano(wanted.inputUsd), perToken: wanted.usdPerToken * 1e9 };
  const serverTools = { passes: toNano(passes?.budgetUsd ?? 0), leastPasses: toNano(passes?.leastUsd ?? 0) };
  const call = { tokens, leastTokens, leastIsUsual, ...prices, ...serverTools };
  const caps = wanted.caps.map((cap) => ({
    ...scopeOf(cap),
    ...(cap.limitUsd === Infinity ? { unlimited: true } : { limit: cap.limitUsd && toNano(cap.limitUsd) }),
    parks: !isTreeCap(cap),
  }));
  const { kind, ...answer } = await reserveCall(store, { ...under(claim), id, call, caps });
  if (kind === 'reserved') return { kind, maxTokens: answer.tokens, passesUsd: toUsd(answer.passes) };
  return kind === 'spent'
    ? { kind, cap: wanted.caps[answer.index] as Cap, endMs: caps[answer.index]?.endMs }
    : { kind };
}

export interface Settlement {
  spentUsd: number;
  /** May have been billed, but was never reported. */
  lostUsd?: number;
  /** A whole reply, from which later ones are sized. The prices are those of a live call. */
  reply?: { group: string; tokens: number; inputUsd?: number; usdPerToken?: number };
  /** For a backlog's forecast: a live call's time, and its cost in a batch with no cache hits and with all. */
  live?: { ms: number; coldBatchUsd: number; warmBatchUsd: number };
}

const settle = script('limits/settle', { args: { id: 'text', cost: table<object>() } });

/** Safe to repeat, and does nothing if the call has already been booked as lost. */
export function settleCall(store: Store, id: string, settlement: Settlement): Promise<void> {
  return settle(store, { id, cost: costOf(settlement) });
}

/** A settlement as `caps.settleCall` takes it in Lua. */
export function costOf({ spentUsd, lostUsd = 0, reply, live }: Settlement): object {
  return {
    spent: toNano(spentUsd),
    lost: toNano(lostUsd),
    reply: reply && {
      ...reply,
      input: reply.inputUsd && toNano(reply.inputUsd),
      perToken: reply.usdPerToken && reply.usdPerToken * 1e9,
    },
    live: live && { calls: 1, ms: live.ms, cold: toNano(live.coldBatchUsd), warm: toNano(live.warmBatchUsd) },
  };
}

const wakeSome = script('limits/unpark', { args: { scope: 'text?' }, reply: flag });

/** Wakes every run that waits for the cap, to look again. With no cap, finishes what a dead process began. */
export async function unpark(store: Store, cap?: Cap): Promise<void> {
  for (let scope = cap && scopeOf(cap).scope; await wakeSome(store, { scope }); scope = undefined);
}

export interface Spending {
  spentUsd: number;
  /** Calls lost in a crash, at their worst case. They count against the cap. */
  lostUsd: number;
  /** Set aside for calls in flight. */
  reservedUsd: number;
}

export async function readSpending(store: Store, cap: Cap): Promise<Spending> {
  return spendingOf(await store.send((redis) => redis.hgetall(store.key(`cap:${scopeOf(cap).scope}`))));
}

export function spendingOf({ spent, lost, reserved }: Record<string, string>): Spending {
  return { spentUsd: toUsd(spent), lostUsd: toUsd(lost), reservedUsd: toUsd(reserved) };
}
