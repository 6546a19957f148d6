import { mayStillWrite } from './runs.ts';

/** Whatever a producer or a person was told is done. */
export const PROMISE_CHECKS = {
  'no accepted goal was lost': ({ accepted, runs }) => {
    const found = new Set(runs.map(({ id }) => id));
    return [...accepted.keys()].filter((id) => !found.has(id));
  },

  'each accepted message reached its run, once': ({ runs }) =>
    runs.flatMap(({ id, followedUp, events }) => {
      const messages = events.filter(({ type }) => type === 'message').length;
      return messages === (followedUp ? 1 : 0) ? [] : { id, messages };
    }),

  'each accepted decision is on record, and no stale one': ({ decided, runs }) => {
    const calls = new Map(runs.flatMap(({ calls }) => calls).map((call) => [call.callId, call]));
    return decided.flatMap((decision) => {
      const { callId, kind, attempt } = decision;
      const kinds = calls.get(callId)?.decisions.map(({ kind }) => kind) ?? [];
      const answers = kinds.filter((other) => other.endsWith('happened'));
      return (attempt ? answers[attempt - 1] === kind : kinds.includes(kind)) ? [] : { ...decision, kinds };
    });
  },

  'each accepted cancel ended its run': ({ runs }) =>
    runs
      .filter(({ cancelled, status }) => cancelled && status !== 'cancelled')
      .map(({ id, status }) => ({ id, status })),

  "a group's writes were in the order of its goals, and never overlapped": ({ runs, ledger }) => {
    const inDoubt = new Set(runs.filter(mayStillWrite).map(({ name }) => name));
    const places = new Map();
    return ledger.read('once', 'posted').flatMap(({ event, by }) => {
      const [, group, place] = /^(account-\d+)\.(\d+)/.exec(by) ?? [];
      if (!group || inDoubt.has(by)) return [];
      const latest = Math.max(places.get(group) ?? 0, place);
      places.set(group, latest);
      return place < latest ? { by, event, after: latest } : [];
    });
  },

  'every 64-bit id reached its tool whole': ({ accepted, ledger }) =>
    ledger.read('once').filter(({ by, tenant }) => by && tenant !== accepted.get(by.split('/')[0])?.tenant),
};
