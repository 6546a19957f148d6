/**
 * Dollar caps that hold across workers and crashes: a call's worst case is reserved before it is made, and then
 * settled at its real cost. Money is counted in whole billionths of a dollar.
 *
 *   cap:<scope>      hash  `limit`, `spent`, `lost`, `reserved`. A scope is `backlog:<name>`, `day:<date>`
 *                          or `children:<uid>`. A day is counted whether or not it has a cap
 *   reservations     hash  id → its amount, scopes and run
 *   parked:<scope>   set   runs that wait until something changes in that scope; `waking` has those being woken
 *   replies:<group>  hash  how long a backlog's or an agent's replies have been, and the `size` to ask for
 */

import { script } from '../lua/script.ts';
import type { Claim } from '../runs/claim.ts';
import { Fenced } from '../runs/commit.ts';
import type { Store } from '../store.ts';

export const toNano = (usd: number): number => Math.ceil(usd * 1e9 - 1e-3) || 0;
export const toUsd = (nano: string | number | null | undefined): number => Number(nano ?? 0) / 1e9;

/** One of the caps that a call is under. */
export interface Cap {
  scope: string;
  /** For a scope whose limit is not stored with it. */
  limitUsd?: number;
  /** Nobody set it, so it does not keep a model with no known price from running. */
  byDefault?: boolean;
  /** The call is only counted in this scope, which has no limit yet. */
  unlimited?: boolean;
}

export interface Wanted {
  id: string;
  caps: Cap[];
  /** Whose replies this one should resemble. */
  group: string;
  inputUsd: number;
  usdPerToken: number;
  fullTokens: number;
  /** What server tools may spend, and the least with which the call is worth making. */
  passes?: { budgetUsd: number; leastUsd: number };
  /** Make no call whose `fullTokens` are fewer than the replies so far have had on average. */
  needsMeanLength: boolean;
  /** Ask for a reply of the usual size even if a full one would fit. */
  alwaysSized: boolean;
  /** A smaller reply has already been cut at this length. */
  cutAt?: number;
}

export type Reserved =
  | { kind: 'reserved'; maxTokens: number; passesUsd: number }
  | { kind: 'too_short' }
  /** It may fit once the calls in flight have settled. */
  | { kind: 'in_use' }
  | { kind: 'spent'; scope: string };

/** Lua: begins a day's count. An earlier version counted only under a cap, but its hourly activity has the rest. */
export const OPEN_DAY = /* lua */ `
  local function openDay(scope, startMs)
    local HOUR_MS, cap, usd = 3600000, P .. 'cap:' .. scope, 0
    if redis.call('HSETNX', cap, 'opened', 1) == 0 then return end
    redis.call('EXPIRE', cap, 40 * 24 * 3600)
    for hour = startMs / HOUR_MS, startMs / HOUR_MS + 23 do
      usd = usd + (tonumber(redis.call('HGET', P .. 'activity:' .. HOUR_MS .. ':' .. hour, 'costUsd')) or 0)
    end
    redis.call('HSET', cap, 'spent', string.format('%d', math.max(usd * 1e9, tonumber(redis.call('HGET', cap, 'spent')) or 0)))
  end`;

const RESERVE = script(
  'always',
  /* lua */ `${OPEN_DAY}
  local FEWEST_TOKENS = 16
  local id, claim, want = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
  local run = load(id)
  if not run or run.owner ~= claim then return { 'fenced' } end
  local earlier = redis.call('HGET', P .. 'reservations', want.id)
  if earlier then return { 'reserved', cjson.decode(earlier).tokens, cjson.decode(earlier).passes or 0 } end
  loseReservation(run)

  local size, replies, sum = unpack(redis.call('HMGET', P .. 'replies:' .. want.group, 'size', 'n', 'sum'))
  if want.needsMeanLength and size and want.full < sum / replies then return { 'too_short' } end
  local usual = not want.cutAt and tonumber(size)
  local least = math.min(want.full, usual or (want.cutAt and 2 * want.cutAt) or FEWEST_TOKENS)
  local tokens, passes = want.alwaysSized and usual and least or want.full, want.passes
  local function fits(money, forPasses) return math.floor((money - want.input - forPasses) / math.max(want.perToken, 1e-9)) end

  local inUse, scopes = false, {}
  for i, cap in ipairs(want.caps) do
    scopes[i] = cap.scope
    if cap.startMs then openDay(cap.scope, cap.startMs) end
    local v = redis.call('HMGET', P .. 'cap:' .. cap.scope, 'limit', 'spent', 'lost', 'reserved')
    local left = cap.unlimited and math.huge or (cap.limit or tonumber(v[1]) or 0) - (v[2] or 0) - (v[3] or 0)
    local reserved = tonumber(v[4]) or 0
    if fits(left, want.leastPasses) < least then
      if string.sub(cap.scope, 1, 9) ~= 'children:' then redis.call('SADD', P .. 'parked:' .. cap.scope, id) end
      -- A day's runs wake by their own jobs at midnight, and nothing then empties its set.
      if cap.limit then redis.call('EXPIRE', P .. 'parked:' .. cap.scope, 2 * 24 * 3600, 'NX') end
      return { 'spent', cap.scope }
    end
    local affordable = fits(left - reserved, passes)
    if affordable < tokens then
      -- Alone, a call may take all that is left. Among others it takes the usual size, or waits for them.
      if reserved == 0 and passes == 0 then tokens = affordable
      elseif reserved == 0 then
        -- The reply and the server tools' further uses share what is spare.
        tokens = math.min(tokens, math.max(math.floor(fits(left, want.leastPasses) / 2), least))
        passes = math.min(passes, math.floor(left - want.input - tokens * want.perToken))
      elseif usual and affordable >= least then tokens = least
      else inUse = true end
    end
  end
  if inUse then return { 'in_use' } end

  local amount = math.ceil(want.input + passes + tokens * want.perToken)
  for _, scope in ipairs(scopes) do redis.call('HINCRBY', P .. 'cap:' .. scope, 'reserved', amount) end
  local reservation = { amount = string.format('%d', amount), scopes = scopes, run = id, uid = run.uid, tokens = tokens,
    passes = passes > 0 and passes or nil }
  redis.call('HSET', P .. 'reservations', want.id, cjson.encode(reservation))
  redis.call('HSET', run.key, 'reservation', want.id)
  return { 'reserved', tokens, passes }`,
);

type ReserveResult =
  ['reserved', maxTokens: number, passes: number] | ['spent', scope: string] | ['fenced' | 'in_use' | 'too_short'];

export async function reserve(store: Store, claim: Claim, wanted: Wanted): Promise<Reserved> {
  const { id, group, alwaysSized, needsMeanLength, cutAt } = wanted;
  const want = {
    ...{ id, group, alwaysSized, needsMeanLength, cutAt },
    caps: wanted.caps.map(({ scope, limitUsd, unlimited }) => ({
      scope,
      limit: limitUsd && toNano(limitUsd),
      unlimited,
      startMs: startOfDay(scope),
    })),
    input: toNano(wanted.inputUsd),
    perToken: wanted.usdPerToken * 1e9,
    full: wanted.fullTokens,
    passes: toNano(wanted.passes?.budgetUsd ?? 0),
    leastPasses: toNano(wanted.passes?.leastUsd ?? 0),
  };
  const result = await store.run<ReserveResult>(RESERVE, claim.runId, claim.id, JSON.stringify(want));
  if (result[0] === 'reserved') return { kind: 'reserved', maxTokens: result[1], passesUsd: toUsd(result[2]) };
  if (result[0] === 'spent') return { kind: 'spent', scope: result[1] };
  if (result[0] === 'fenced') throw new Fenced();
  return { kind: result[0] };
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

/** Lua: settles a reservation by `settlement`, the JSON that `encodeSettlement` makes, and gives it if it was open. */
export const SETTLE_CALL = /* lua */ `
  local function learnSize(reply)
    local key = P .. 'replies:' .. reply.group
    local n = redis.call('HINCRBY', key, 'n', 1)
    local mean = redis.call('HINCRBY', key, 'sum', reply.tokens) / n
    local squares = redis.call('HINCRBY', key, 'squares', reply.tokens ^ 2)
    if reply.input then redis.call('HSET', key, 'input', reply.input, 'perToken', reply.perToken) end
    if n < 3 then return end
    -- Wide enough that few replies are cut, since each that is has been paid for in vain.
    local spread = math.sqrt(math.max(squares / n - mean ^ 2, 0))
    redis.call('HSET', key, 'size', math.ceil(math.max(mean + 4 * spread, 1.5 * mean) + 64))
  end

  local function settleCall(id, settlement)
    local cost = cjson.decode(settlement)
    local reservation = settle(id, cost.spent, cost.lost)
    if not reservation then return nil end
    if cost.reply then learnSize(cost.reply) end

    local key = P .. 'run:' .. reservation.run
    local uid, root = unpack(redis.call('HMGET', key, 'uid', 'root'))
    if root then key = P .. 'run:' .. root end
    if uid == reservation.uid and redis.call('HEXISTS', key, 'backlog') == 1 then
      redis.call('HINCRBY', key, 'row:spent', cost.spent)
      for name, value in pairs(cost.live or {}) do redis.call('HINCRBY', key, 'row:' .. name, value) end
    end
    return reservation
  end`;

const SETTLE = script('always', /* lua */ `${SETTLE_CALL}\n  settleCall(ARGV[1], ARGV[2])`);

/** Safe to repeat, and does nothing if the call has already been booked as lost. */
export async function settleCall(store: Store, id: string, settlement: Settlement): Promise<void> {
  await store.run(SETTLE, id, encodeSettlement(settlement));
}

export function encodeSettlement({ spentUsd, lostUsd = 0, reply, live }: Settlement): string {
  return JSON.stringify({
    spent: toNano(spentUsd),
    lost: toNano(lostUsd),
    reply: reply && {
      group: reply.group,
      tokens: reply.tokens,
      input: reply.inputUsd && toNano(reply.inputUsd),
      perToken: reply.usdPerToken && reply.usdPerToken * 1e9,
    },
    live: live && { calls: 1, ms: live.ms, cold: toNano(live.coldBatchUsd), warm: toNano(live.warmBatchUsd) },
  });
}

const UNPARK = script(
  'always',
  /* lua */ `
  local waking = P .. 'waking'
  if ARGV[1] ~= '' then beginWaking(ARGV[1]) end
  for _, id in ipairs(redis.call('SPOP', waking, 200)) do
    local run = load(id)
    if run and not hasEnded(run) then wake(run) end
  end
  return redis.call('SCARD', waking)`,
);

/** Has every run that is parked on a scope look again. With no scope, finishes what a dead process began. */
export async function unpark(store: Store, scope = ''): Promise<void> {
  for (let from = scope; (await store.run<number>(UNPARK, from)) > 0; from = '');
}

export function dayScope(date: Date = new Date()): string {
  return `day:${date.toISOString().slice(0, 10)}`;
}

/** In epoch milliseconds. Nothing, for a scope that is not a day. */
export function startOfDay(scope: string): number | undefined {
  return scope.startsWith('day:') ? Date.parse(scope.slice('day:'.length)) : undefined;
}

export interface Spending {
  spentUsd: number;
  /** Calls lost in a crash, at their worst case. They count against the cap. */
  lostUsd: number;
  /** Set aside for calls in flight. */
  reservedUsd: number;
}

export async function readSpending(store: Store, scope: string): Promise<Spending> {
  const key = store.key(`cap:${scope}`);
  const [spent, lost, reserved] = await store.send((redis) => redis.hmget(key, 'spent', 'lost', 'reserved'));
  return { spentUsd: toUsd(spent), lostUsd: toUsd(lost), reservedUsd: toUsd(reserved) };
}
