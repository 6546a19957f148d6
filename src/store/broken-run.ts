import { script } from './lua/script.ts';
import type { ScriptFault } from './redis/faults.ts';
import type { Store } from './store.ts';

const FAIL = script(
  'always',
  /* lua */ `
  local id, job, message, detail = unpack(ARGV)
  local run = load(id)
  if not run or hasEnded(run) or (run.job and run.job ~= job) then return end
  if pcall(finish, run, 'failed', 'internal_error', message, detail) then return end

  -- What broke the step may break its ending too. The run must still stop, and be found.
  dropJob(run)
  redis.call('HDEL', run.key, 'owner')
  pcall(setStatus, run, 'failed', 'internal_error', message, detail)
  if run.parent then pcall(reportToParent, run) else addDeadLetter(id, run.agent, 'internal_error') end`,
);

const MESSAGE = 'Stepherd could not read or save this run in Redis. Redrive the run once that is put right.';

/** Ends a run whose claim or commit fails in the script itself, as it would at every further try. */
export async function failBrokenRun(store: Store, runId: string, jobId: string, fault: ScriptFault): Promise<void> {
  store.logger.error({ run: runId, detail: fault.message }, 'The step failed unexpectedly');
  await store.run(FAIL, runId, jobId, MESSAGE, fault.message);
}
