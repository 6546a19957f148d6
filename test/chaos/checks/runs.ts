import { stepsOf } from '../world/plans.ts';

export const RUN_CHECKS = {
  'no accepted goal was lost': ({ accepted, runs }) => {
    const found = new Set(runs.map(({ id }) => id));
    return [...accepted.keys()].filter((id) => !found.has(id));
  },

  // Someone answers every wait, so none is left.
  'every run completed, but for those that kill their worker, which alone ended as crash_loop': ({ runs }) =>
    runs
      .filter(({ plan, name, reason, output }) =>
        plan?.includes('poison') ? reason !== 'crash_loop' : output !== `Done: ${name}`,
      )
      .map(({ id, status, reason, message }) => ({ id, status, reason, message })),

  'every wait and every end stated its reason': ({ runs }) =>
    runs.flatMap(({ id, events }) =>
      events
        .filter(({ status, reason }) => status && status !== 'queued' && status !== 'running' && !reason)
        .map((event) => ({ ...event, id })),
    ),

  'each step was committed once': ({ runs }) =>
    runs.flatMap(({ id, status, steps, plan, replies, events }) => {
      const numbers = replies.filter(({ dropped }) => !dropped).map(({ number }) => number);
      const ends = events.filter((event) => event.status === 'completed' || event.status === 'failed').length;
      const wanted = status === 'completed' && plan ? stepsOf(plan) : steps;
      const inOrder = numbers.length === wanted && numbers.every((number, index) => number === index + 1);
      return inOrder && steps === wanted && ends <= 1 ? [] : { id, wanted, numbers, ends };
    }),
};
