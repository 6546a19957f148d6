import { check, StepherdError } from '../base/errors.ts';
import { runIdSchema } from '../run/names.ts';

export function checkId(id: string): string {
  return check(runIdSchema, id, "The run's id");
}

export function noSuchRun(id: string): StepherdError {
  const message = `There is no run ${JSON.stringify(id)}: check the id and the namespace. Ended runs are deleted after a time.`;
  return new StepherdError('not_found', message);
}

export function childHasEnded(id: string): StepherdError {
  const message = `The run ${JSON.stringify(id)} is a sub-agent's and has ended, so nobody would read its answer: act on its parent.`;
  return new StepherdError('conflict', message);
}
