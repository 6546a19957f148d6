import { flag } from '../lua/replies.ts';
import { script } from '../lua/script.ts';

/** Takes or renews the right to do a chore, so that one worker does it at a time. With no `forMs`, lets it go. */
export const holdLease = script('fleet/lease', {
  args: { chore: 'text', workerId: 'text', forMs: 'number?' },
  reply: flag,
});
