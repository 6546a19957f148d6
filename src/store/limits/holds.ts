/** What stops steps for a while: a hold on a model, and a pause of an agent. */
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** No worker calls the model for that long. A shorter hold never cuts a longer one short. */
export const holdModel = script('limits/hold-model', { args: { model: 'text', forMs: 'number', cause: 'text' } });

/** Lets every model be called again. One that still refuses is held anew by its next answer. */
export const liftHolds = script('limits/lift-holds');

const pause = script('limits/pause', { args: { agent: 'text?', paused: 'flag' } });

export async function setPaused(store: Store, agent: string | undefined, paused: boolean): Promise<void> {
  await pause(store, { agent, paused });
  if (!paused) await liftHolds(store);
}
