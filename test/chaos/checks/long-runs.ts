import { isDeepStrictEqual } from 'node:util';
import { childGoals, NAP_MS, readGoal, stepsWith } from '../world/plans.ts';

export const LONG_RUN_CHECKS = {
  'children ran, each exactly once, and their parents got their answers': ({ runs, ledger }) => {
    const payers = ledger.read('once').flatMap(({ by }) => by ?? []);
    return compare(runs, ({ name, plan, childRuns, calls }) => {
      const names = stepsWith('delegate', plan).flatMap((n) => childGoals(name, n).map((goal) => readGoal(goal).name));
      const deputies = childRuns.filter((child) => /^sign/.test(child.plan.at(-1)));
      const found = deputies.map((child) => ({
        name: child.name,
        payments: payers.filter((by) => by === child.name).length + child.calls.filter(isOutdated).length,
        answers: calls.filter(({ childId }) => childId === child.id).map(({ result }) => result),
      }));
      return {
        wanted: names.sort().map((child) => ({ name: child, payments: 1, answers: [`Done: ${child}`] })),
        found: found.sort((one, other) => (one.name < other.name ? -1 : 1)),
      };
    });
  },

  'transcripts were summarised, once for each overflow': ({ runs }) =>
    compare(runs, ({ plan, replies }) => ({
      wanted: stepsWith('overflow', plan).filter((n) => n > 1),
      found: replies.filter(({ summary }) => summary).map(({ number }) => number),
    })),

  'runs slept, once for each nap, and none woke early': ({ runs }) =>
    compare(runs, ({ calls, events }) => ({
      wanted: calls.filter(({ tool, error }) => tool === 'nap' && !error).map(({ step }) => ({ step, inFull: true })),
      found: events.flatMap(({ reason, at }, index) => {
        if (reason !== 'sleep') return [];
        const next = events.slice(index).find(({ step }) => step);
        return { step: next?.step.number - 1, inFull: Date.parse(next?.at) - Date.parse(at) >= NAP_MS };
      }),
    })),
};

/** A deploy changed the input after it was approved, so the payment was rightly refused. */
function isOutdated({ decisions, error }) {
  return decisions.some(({ kind }) => kind === 'approved') && error?.code === 'denied';
}

/** The runs in which what was `found` is not what was `wanted`. To find nothing in any run is a failure too. */
function compare(runs, read) {
  const all = runs.filter(({ plan }) => plan).map((run) => ({ id: run.id, ...read(run) }));
  if (all.every(({ found }) => found.length === 0)) return ['it never happened'];
  return all.filter(({ wanted, found }) => !isDeepStrictEqual(wanted, found));
}
