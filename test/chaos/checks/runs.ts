import { stepsOf } from '../world/plans.ts';

/** The moves that end a run early, and the reason that it must give. */
const HOPELESS = { poison: /^crash_loop$/, spin: /^repeated_calls$/, forbidden: /^(?!crash_loop|internal_error)/ };
const MOST_SPINS = 10;

/** It was cancelled while its worker was dead or frozen inside a write, and says so. */
export const mayStillWrite = ({ status, message }) => status === 'cancelled' && message.includes('may have happened');

export const RUN_CHECKS = {
  // Someone answers every wait, so none is left.
  'every run completed, unless it was cancelled or failed for a reason of its own': ({ runs, accepted }) =>
    runs
      .filter(({ id, parentId, plan, name, status, reason, output }) => {
        const hopeless = HOPELESS[plan?.find((move) => move in HOPELESS)];
        if (hopeless) return status !== 'failed' || !hopeless.test(reason);
        if (status === 'cancelled') return !accepted.get(parentId ?? id).cancelled;
        return output !== `Done: ${name}`;
      })
      .map(({ id, status, reason, message, events }) => ({
        id,
        status,
        reason,
        message,
        detail: events.at(-1).detail,
      })),

  'every loop was stopped within ten calls': ({ runs }) =>
    runs.filter(({ calls }) => calls.filter(({ tool }) => tool === 'ping').length > MOST_SPINS).map(({ id }) => id),

  'every wait and every end stated its reason': ({ runs }) =>
    runs.flatMap(({ id, events }) =>
      events
        .filter(({ status, reason }) => status && status !== 'queued' && status !== 'running' && !reason)
        .map((event) => ({ ...event, id })),
    ),

  'each step was committed once': ({ runs }) =>
    runs.flatMap(({ id, status, steps, plan, followedUp, replies, events }) => {
      const numbers = replies.filter(({ dropped }) => !dropped).map(({ number }) => number);
      const ends = events.filter((event) => event.status === 'completed' || event.status === 'failed').length;
      // A follow-up that comes after the answer gets one of its own.
      const extra = followedUp && steps > stepsOf(plan) ? 1 : 0;
      const wanted = status === 'completed' && plan ? stepsOf(plan) + extra : steps;
      const inOrder = numbers.length === wanted && numbers.every((number, index) => number === index + 1);
      return inOrder && steps === wanted && ends <= 1 + extra ? [] : { id, wanted, numbers, ends };
    }),
};
