import { effectOf } from '../worker/ledger.mjs';
import { RELAYS, stepsWith } from '../world/plans.ts';
import { mayStillWrite } from './runs.ts';

const READS = new Set(['look', 'legacy', 'nap', 'ping', 'deputy', ...RELAYS]);

/** The moves whose write needs nobody's leave, and the tool of each. */
const PLANNED = {
  ...{ charge: 'charge', chargeAndReset: 'charge', pay: 'pay', payInDoubt: 'pay', payAndEndTurn: 'pay' },
  ...{ wire: 'wire', stampTwice: 'stamp', send: 'send', post: 'post' },
};

export const EFFECT_CHECKS = {
  'no once effect happened twice': ({ ledger }) => repeated(ledger.read('once').map(({ effect }) => effect)),

  // A service acts once for each key that it is given.
  'no keyed effect happened twice': ({ ledger }) => {
    const byKey = new Map(ledger.read('keyed').map(({ key, effect }) => [`${key} ${effect}`, effect]));
    return repeated([...byKey.values()]);
  },

  'no effect happened without its approval': ({ ledger }) => {
    const approved = new Set();
    return ledger.read('approved', 'once').filter(({ event, callId, large }) => {
      if (event === 'approved') approved.add(callId);
      return large && !approved.has(callId);
    });
  },

  'every write that the model was told of happened': ({ runs, ledger }) => {
    const happened = new Set(ledger.read('idempotent', 'keyed', 'once').map(({ effect }) => effect));
    return writesTold(runs).filter((effect) => !happened.has(effect));
  },

  'the model was told of every once or keyed effect': ({ runs, ledger }) => {
    const told = new Set(writesTold(runs));
    const cutOff = new Set(runs.filter(mayStillWrite).flatMap(({ calls }) => calls.map(({ callId }) => callId)));
    const withItsRun = (effect) => {
      const { status, message, calls } = runs.find(({ id }) => effect.includes(` ${id} `)) ?? {};
      return JSON.stringify({ effect, status, message, calls });
    };
    return ledger
      .read('keyed', 'once')
      .flatMap(({ effect, callId }) => (told.has(effect) || cutOff.has(callId) ? [] : withItsRun(effect)));
  },

  'no planned write was skipped': ({ runs, ledger }) =>
    runs
      .filter(({ plan, status }) => plan && status === 'completed')
      .flatMap(({ id, plan }) =>
        Object.entries(PLANNED).flatMap(([move, tool]) => stepsWith(move, plan).map((n) => effectOf(id, tool, { n }))),
      )
      .filter((effect) => !ledger.hasHappened(effect)),
};

function writesTold(runs) {
  return runs.flatMap(({ id, calls }) =>
    calls
      .filter(({ tool, shown, error }) => !READS.has(tool) && shown !== null && !error)
      .map(({ tool, input }) => effectOf(id, tool, input)),
  );
}

function repeated(names) {
  const seen = new Set();
  return names.filter((name) => seen.has(name) || !seen.add(name));
}
