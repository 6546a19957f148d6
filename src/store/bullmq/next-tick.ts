/**
 * When a schedule ticks next. BullMQ's own answer depends on the moment at which it is asked: during a change of the
 * clocks it gives a time of day twice, or not at all. Here a schedule's ticks are fixed, whenever they are asked for.
 */
import type { RepeatStrategy } from 'bullmq';
import { loadBullmq, loadCronParser } from '../../base/libraries.cjs';

/** Longer than any change of the clocks, and shorter than the time between two. */
const NEARBY_MS = 2 * 24 * 3_600_000;

type OffsetAt = (atMs: number) => number;

/**
 * The first tick after `afterMs`. A time of day that the clocks repeat ticks the first time only, unless the schedule
 * keeps a pace, such as every hour. One that the clocks skip ticks when it would have if they had not.
 */
export function nextTick(cron: string, timeZone: string | undefined, afterMs: number): number {
  const offsetAt = offsetsOf(timeZone);
  let soonest = Number.POSITIVE_INFINITY;
  for (const offset of new Set([afterMs, afterMs - NEARBY_MS, afterMs + NEARBY_MS].map(offsetAt))) {
    // The parser is given readings of the local clock as if they were in UTC, which never changes.
    const readings = loadCronParser().CronExpressionParser.parse(cron, { tz: 'UTC', currentDate: afterMs + offset });
    const keepsPace = readings.fields.hour.values.length === 24 || /[*/]/.test(minutesOf(cron));
    for (let reading = readings.next().getTime(); reading - offset < soonest; reading = readings.next().getTime()) {
      const ticks = momentsOf(reading, offsetAt).slice(0, keepsPace ? 2 : 1);
      soonest = Math.min(soonest, ...ticks.filter((atMs) => atMs > afterMs));
    }
  }
  return soonest;
}

/** For the goals queue and its workers, which also carry on any schedulers that producers have put there. */
export const repeatStrategy: RepeatStrategy = (nowMs, options) => {
  const { pattern, tz, startDate, endDate, immediately } = options;
  if (!pattern || immediately) return loadBullmq().defaultRepeatStrategy(nowMs, options);
  try {
    const atMs = nextTick(pattern, tz, Math.max(nowMs, new Date(startDate ?? 0).getTime()));
    return endDate && atMs > new Date(endDate).getTime() ? undefined : atMs;
  } catch {
    // A producer may name a zone that only BullMQ's parser knows, such as "UTC+3".
    return loadBullmq().defaultRepeatStrategy(nowMs, options);
  }
};

/** The moments at which the local clock shows `reading`, earliest first. */
function momentsOf(reading: number, offsetAt: OffsetAt): number[] {
  const before = offsetAt(reading - NEARBY_MS);
  const offsets = [...new Set([before, offsetAt(reading + NEARBY_MS)])];
  const inForce = offsets.filter((offset) => offsetAt(reading - offset) === offset);
  return (inForce.length > 0 ? inForce : [before]).map((offset) => reading - offset);
}

/** How far a zone's clocks are ahead of UTC, in milliseconds. */
function offsetsOf(timeZone: string | undefined): OffsetAt {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (atMs) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
    return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  };
}

function minutesOf(cron: string): string {
  return cron.trim().split(/\s+/).at(-5) ?? '';
}
