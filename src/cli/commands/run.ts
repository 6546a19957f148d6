import type { Fleet } from '../../client/fleet.ts';
import type { Goal } from '../../client/goals.ts';
import { withFleet } from '../fleet.ts';
import { warnIfHeldUp } from '../follow.ts';
import { readJson, readText, refuseSurplus } from '../input.ts';
import { note, print, printJson } from '../print/terminal.ts';
import { clean } from '../print/text.ts';
import { readSettings } from '../settings.ts';
import { agentsToServe, type WaitFlags, waitForRun } from '../waiting.ts';

interface RunFlags extends WaitFlags {
  id?: string;
  context?: string;
  goalJson?: boolean;
  maxUsd?: number;
  /** In milliseconds. */
  timeout?: number;
  /** In milliseconds. */
  delay?: number;
  runAt?: string;
  group?: string;
  wait: boolean;
}

export async function run(agent: string, given: string | undefined, flags: RunFlags, surplus: string[]): Promise<void> {
  refuseSurplus('goal', ['run', agent], given, surplus);
  const settings = readSettings(flags);
  const context = readJson(flags.context, '--context', `--context '{"role":"support"}'`) as Goal['context'];
  const text = await readText('goal', ['run', agent], given);
  const goal: Goal = {
    agent,
    id: flags.id,
    context,
    goal: flags.goalJson ? readJson(text, 'The goal', `--goal-json '{"order":"A-17"}'`) : text,
    maxUsd: flags.maxUsd,
    timeoutMs: flags.timeout,
    delayMs: flags.delay,
    runAt: flags.runAt,
    group: flags.group,
  };
  const agents = await agentsToServe(agent, settings, flags);

  const work = async (fleet: Fleet, redisUrl: string): Promise<void> => {
    if (!flags.wait) return enqueueOnly(fleet, goal, flags);
    await waitForRun({ fleet, redisUrl, settings, agents }, flags, async () => {
      const { id, created } = await fleet.enqueue(goal);
      note(created ? `Run ${id}` : `Run ${id} was there already, and is picked up.`);
      return { id, agent };
    });
  };
  await withFleet(settings, work, { create: true });
}

async function enqueueOnly(fleet: Fleet, goal: Goal, { json }: RunFlags): Promise<void> {
  const enqueued = await fleet.enqueue(goal);
  if (json) printJson(enqueued);
  else print(clean(enqueued.id));
  if (enqueued.created) await warnIfHeldUp(fleet, goal.agent);
}
