// What people do. An action is given a run that it `suits`, and returns false if it came to nothing.
import { expect } from 'vitest';
import { hasEnded, needsPerson } from '../../../src/run/run.ts';
import { keyOf, truthOf } from './agent.ts';

const MOST_QUEUED = 8;

const asks = (reason) => (run) => run.pending.some((call) => call.reason === reason);
const hasFailed = ({ status }) => status === 'failed';

export const ACTIONS = {
  enqueue: { weight: 3, act: enqueue },
  approve: { weight: 6, suits: asks('approval'), act: (world, run) => decide(world, run, [approve]) },
  deny: { weight: 2, suits: asks('approval'), act: (world, run) => decide(world, run, [deny]) },
  disagree: {
    weight: 1,
    suits: asks('approval'),
    act: (world, run) => decide(world, run, world.people.oneIn(2) ? [approve, deny] : [deny, approve]),
  },
  resolve: { weight: 5, suits: asks('outcome_unknown'), act: resolve },
  cancel: { weight: 1, suits: (run) => !hasEnded(run), act: cancel },
  'cancel instead of answering': { weight: 1, suits: needsPerson, act: cancel },
  send: { weight: 3, suits: () => true, act: send },
  redrive: { weight: 2, suits: hasFailed, act: ({ fleet }, { id }) => fleet.redrive(id) },
  restart: { weight: 2, suits: hasFailed, act: ({ fleet }, { id }) => fleet.redrive(id, { restart: true }) },
};

/** Answers one of a run's questions, if it has any. */
export async function answer(world, run) {
  if (asks('approval')(run)) await decide(world, run, [approve]);
  else if (asks('outcome_unknown')(run)) await resolve(world, run);
}

/** New runs push old ones out of play, so they come no faster than the workers take them. */
async function enqueue(world) {
  const queued = (await world.recentRuns()).filter(({ status }) => status === 'queued');
  return queued.length < MOST_QUEUED && world.enqueue();
}

/** Several people may decide at once, and at most one of them is right. */
async function decide(world, { id, pending }, deciders) {
  const call = world.people.pick(pending.filter(({ reason }) => reason === 'approval'));
  const accepted = (await Promise.all(deciders.map((decider) => decider(world, id, call)))).filter(Boolean);
  expect(accepted.length).toBeLessThan(2);
  if (accepted.length === 0) return false;
  world.decided.add(call.callId);
}

async function approve({ fleet, approvals }, id, { callId, input }) {
  // Noted first, since the call may run before the answer comes back.
  approvals.set(callId, input);
  const accepted = await unlessTooLate(fleet.approve(id, callId, { by: 'ops' }));
  if (!accepted) approvals.delete(callId);
  return accepted;
}

function deny({ fleet }, id, { callId }) {
  return unlessTooLate(fleet.deny(id, callId, { by: 'ops', reason: 'Not this one.' }));
}

async function resolve(world, { id, pending }) {
  const { callId, tool, input, attempt } = pending.find(({ reason }) => reason === 'outcome_unknown');
  const truth = truthOf(world, keyOf(tool, input, id));
  if (!truth || !(await unlessTooLate(world.fleet.resolve(id, callId, { ...truth, attempt, by: 'ops' })))) return false;
  world.count(truth.happened ? 'resolved as happened' : 'resolved as not happened');
}

async function cancel(world, { id, status }) {
  await world.fleet.cancel(id);
  world.count(`cancel of a ${status} run`);
  // A follow-up may overtake the cancel that it follows.
  if (world.people.oneIn(3)) await world.send(id);
}

async function send(world, run) {
  await world.send(run.id);
  world.count(hasEnded(run) ? 'send to an ended run' : `send to a ${run.status} run`);
}

/** The run may have moved on since it was read. */
async function unlessTooLate(decision) {
  try {
    await decision;
    return true;
  } catch (error) {
    if (error.code === 'conflict') return false;
    throw error;
  }
}
