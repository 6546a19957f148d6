import { script } from '../../src/store/lua/script.ts';
import { SOURCES } from '../../src/store/lua/sources.ts';

/** A script of a test's own, which may require the store's libraries. Its file is `lua/test/<name>.lua`. */
export function testScript(name, lua, declaration) {
  SOURCES[`lua/test/${name}.lua`] = lua;
  return script(`test/${name}`, declaration);
}

/** Ends a run from outside its step, as only the store itself can. */
export const finishRun = testScript(
  'finish',
  "require('lib/ending').finish(require('lib/runs').load(args.id), args.status, args.reason, args.message)",
  { args: { id: 'text', status: 'text', reason: 'text', message: 'text' } },
);

/** Gives a run's job the lock that a worker would hold, and gives the job's id. */
export async function lockJob(store, runId, token) {
  const [agent, jobId] = await store.redis.hmget(store.key(`run:${runId}`), 'agent', 'job');
  if (jobId) await store.redis.set(`${store.queue(agent).toKey(jobId)}:lock`, token, 'PX', 60_000);
  return jobId;
}
