import { hasEnded } from '../../run/run.ts';
import { withFleet } from '../fleet.ts';
import { readSettings } from '../settings.ts';
import { agentsToServe, type WaitFlags, waitForRun } from '../waiting.ts';

export async function wait(id: string, flags: WaitFlags): Promise<void> {
  const settings = readSettings(flags);
  await withFleet(settings, async (fleet, redisUrl) => {
    const run = await fleet.get(id);
    const agents = hasEnded(run) ? undefined : await agentsToServe(run.agent, settings, flags);
    await waitForRun({ fleet, redisUrl, settings, agents }, flags, async () => run);
  });
}
