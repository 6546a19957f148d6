import { say } from 'stepherd/testing';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { workerProcesses } from '../support/processes.ts';

/** A fleet whose only workers are the processes that the test starts. */
export async function processFleet(script, options = {}) {
  const fleet = await fleetOf({ agents: [agentWith()], script, workers: 0 });
  return { fleet, processes: workerProcesses(fleet, options) };
}

export const DONE = say('Done.');

export const enqueue = (fleet, id, agent = 'helper') => fleet.enqueue({ agent, goal: id, id });

export const jobsLeft = (fleet) =>
  fleet.store.queue('helper').getJobCountByTypes('waiting', 'active', 'delayed', 'prioritized', 'failed');
