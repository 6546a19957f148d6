import { setTimeout as sleep } from 'node:timers/promises';
import type { Fleet } from '../client/fleet.ts';
import type { Run } from '../run/run.ts';
import { formatEvent } from './print/event.ts';
import { describeObstacle } from './print/obstacle.ts';
import { tell, warn } from './print/terminal.ts';

const LOOK_EVERY_MS = 1000;

export interface Followed extends Pick<Run, 'id' | 'agent'> {
  /** Only the events after the one with this id are shown. */
  after?: number;
}

/** Shows a run's steps as they happen, until it ends or needs a person. Gives nothing if `stop` comes first. */
export async function followRun(
  fleet: Fleet,
  { id, agent, after }: Followed,
  stop: AbortSignal,
): Promise<Run | undefined> {
  const over = new AbortController();
  void warnOfObstacles(fleet, agent, over.signal);
  try {
    for await (const event of fleet.watch(id, { after, signal: stop })) tell(...formatEvent(event));
    return await fleet.get(id);
  } catch (error) {
    if (stop.aborted) return undefined;
    throw error;
  } finally {
    over.abort();
  }
}

async function obstacleOf(fleet: Fleet, agent: string): Promise<string | undefined> {
  const status = (await fleet.status()).agents.find((candidate) => candidate.agent === agent);
  // A backlog's rows become runs only when a worker starts them, so the fleet may not know its agent yet.
  return describeObstacle(status ?? { agent, paused: false, workers: 0, held: null });
}

export async function warnIfHeldUp(fleet: Fleet, agent: string): Promise<void> {
  const obstacle = await obstacleOf(fleet, agent);
  if (obstacle) warn(obstacle);
}

export async function warnOfObstacles(fleet: Fleet, agent: string, over: AbortSignal, say = warn): Promise<void> {
  for (let said: string | undefined; await sleep(LOOK_EVERY_MS, true, { signal: over }).catch(() => false); ) {
    const obstacle = await obstacleOf(fleet, agent).catch((outage: Error) => outage.message);
    if (obstacle && obstacle !== said && !over.aborted) say(obstacle);
    said = obstacle;
  }
}
