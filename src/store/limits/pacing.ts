/**
 * The fleet's copy of the API's token buckets. `pace:<model>` is JSON, and is forgotten after an idle hour:
 *
 *   buckets     one for each part of a load: `perMinute`, `level`, `peak` (the most that a header has shown),
 *               `fixes` (the sum of all corrections) and `unseen` (taken here, but perhaps not yet by the API).
 *               Calls that wait for their turn are a debt in `level`
 *   at          when they were last refilled
 *   next        a large call that was handed back, for which others leave room
 *   bySecond    until when the buckets hold only a second's worth
 *
 * A script that is sent twice counts a call twice, which the next headers put right.
 */
import type { Load, RateLimits } from '../../run/load.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface Caller {
  uid: string;
  /** The higher goes first. */
  rank: number;
  /** The longest wait that it will spend in its slot. */
  patienceMs: number;
}

/** For each bucket: what the call's headers should show, less `fixes`, and by how much they may show more. */
export type Ticket = ({ expected: number; unseen: number } | false)[];

/** Without a ticket nothing was taken. */
export interface Booking {
  waitMs: number;
  ticket?: Ticket;
}

const BUCKETS = /* lua */ `
  local key, given = P .. 'pace:' .. ARGV[1], cjson.decode(ARGV[2])
  local pace = cjson.decode(redis.call('GET', key) or '{"buckets":[false,false,false],"at":0,"bySecond":0}')
  -- Headers give tokens to the nearest thousand, and requests rounded down.
  local ROUNDING, OUTPUT, FADE_MS = { 1, 500, 500 }, 3, 300000

  local function perMs(bucket) return bucket.perMinute / 60000 end
  local function size(bucket) return math.max(pace.bySecond > now() and 0 or bucket.peak, 1000 * perMs(bucket)) end
  -- Left in the bucket, since calls arrive out of step and others may be using the account.
  -- Less for output, which is counted only after its call has been let in.
  local function margin(bucket, i) return math.max((i == OUTPUT and 250 or 500) * perMs(bucket), size(bucket) / 40, i > 1 and ROUNDING[i] or 0) end
  local function fix(bucket, amount) bucket.level, bucket.fixes = bucket.level + amount, bucket.fixes + amount end
  local function see(bucket, amount) bucket.unseen = math.max(bucket.unseen - amount, 0) end
  local function save() redis.call('SET', key, cjson.encode(pace), 'EX', 3600) end

  if pace.next and pace.next.expires < now() then pace.next = nil end
  for i, bucket in ipairs(pace.buckets) do
    if bucket then
      local most = math.max(size(bucket), margin(bucket, i) + (pace.next and pace.next.load[i] or 0))
      local elapsed = math.max(now() - pace.at, 0)
      bucket.level = math.min(bucket.level + elapsed * perMs(bucket), most)
      -- It fades, since a dead worker never reports its calls.
      bucket.unseen = bucket.unseen * math.exp(-elapsed / FADE_MS)
    end
  end
  pace.at = now()`;

const BOOK = script(
  'always',
  /* lua */ `${BUCKETS}
  local LARGE_MS, PLACE_KEPT_MS = 400, 5000
  local behind = pace.next and pace.next.uid ~= given.uid and pace.next.rank >= given.rank
  local waitMs, large = 0, false
  for i, bucket in ipairs(pace.buckets) do
    if bucket then
      -- A call that is larger than the bucket goes when the bucket is full.
      local need = math.min(given.load[i] + margin(bucket, i), bucket.perMinute) + (behind and pace.next.load[i] or 0)
      waitMs = math.max(waitMs, math.ceil((need - bucket.level) / perMs(bucket)))
      large = large or given.load[i] > LARGE_MS * perMs(bucket)
    end
  end

  local ticket
  if waitMs <= given.patienceMs then
    if pace.next and pace.next.uid == given.uid then pace.next = nil end
    ticket = { false, false, false }
    for i, bucket in ipairs(pace.buckets) do
      if bucket then
        -- A bucket that fills while the call waits for another keeps no more than its size.
        local level = math.min(bucket.level + waitMs * perMs(bucket), size(bucket))
        ticket[i] = { expected = level - given.load[i] - bucket.fixes, unseen = bucket.unseen }
        bucket.level, bucket.unseen = bucket.level - given.load[i], bucket.unseen + given.load[i]
      end
    end
  elseif large and not behind then
    pace.next = { uid = given.uid, rank = given.rank, load = given.load, expires = now() + PLACE_KEPT_MS }
  end
  save()
  return cjson.encode({ waitMs = waitMs, ticket = ticket })`,
);

/** Takes the load from the model's buckets, if its turn comes within the caller's patience. */
export async function book(store: Store, model: string, load: Load, caller: Caller): Promise<Booking> {
  return JSON.parse(await store.run<string>(BOOK, model, JSON.stringify({ load, ...caller })));
}

const OBSERVE = script(
  'always',
  /* lua */ `${BUCKETS}
  local BY_SECOND_MS = 600000
  local hadRoom = true
  for i, seen in ipairs(given.limits) do
    if seen ~= cjson.null then
      local bucket, ticket = pace.buckets[i], given.ticket and given.ticket[i]
      local least, most = seen.remaining - (i > 1 and ROUNDING[i] or 0), seen.remaining + ROUNDING[i]
      hadRoom = hadRoom and least >= given.load[i]
      if not bucket then
        bucket = { perMinute = seen.perMinute, level = seen.remaining, peak = 0, fixes = 0, unseen = 0 }
        pace.buckets[i] = bucket
      elseif not ticket then
        fix(bucket, math.min(-given.load[i], most - bucket.level))
      else
        local expected = ticket.expected + bucket.fixes + (given.refused and given.load[i] or 0)
        -- Calls that were booked earlier may reach the API later, and output is counted as it is written.
        local surplus = least - expected - ticket.unseen - (i == OUTPUT and given.load[i] or 0)
        if expected > most then fix(bucket, seen.remaining - expected)
        elseif surplus > 0 then fix(bucket, surplus) end
        if i ~= OUTPUT then see(bucket, given.load[i]) end
      end
      bucket.perMinute = seen.perMinute
      bucket.peak = math.min(math.max(bucket.peak, seen.remaining), seen.perMinute)
    end
  end
  -- Refused with room to spare: the minute's allowance is being enforced in smaller parts.
  if given.refused and hadRoom then pace.bySecond = now() + BY_SECOND_MS end
  save()`,
);

export interface Observation {
  limits: RateLimits;
  load: Load;
  /** None, if the call went before this worker knew of any limit. */
  ticket?: Ticket;
  refused: boolean;
}

/** Brings the buckets into line with a response's headers. */
export async function observe(store: Store, model: string, observation: Observation): Promise<void> {
  await store.run(OBSERVE, model, JSON.stringify(observation));
}

const SETTLE = script(
  'always',
  /* lua */ `${BUCKETS}
  for i, bucket in ipairs(pace.buckets) do
    if bucket then
      fix(bucket, given.load[i] - given.used[i])
      if given.ticket and (i == OUTPUT or not given.observed) then see(bucket, given.load[i]) end
    end
  end
  save()`,
);

export interface Outcome {
  load: Load;
  used: Load;
  ticket?: Ticket;
  /** Its headers have been given to `observe`. */
  observed: boolean;
}

/** Replaces a call's estimate with what it used. */
export async function settleLoad(store: Store, model: string, outcome: Outcome): Promise<void> {
  await store.run(SETTLE, model, JSON.stringify(outcome));
}
