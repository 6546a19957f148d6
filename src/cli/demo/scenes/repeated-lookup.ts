import { callTool, say } from '../../../testing/index.ts';
import { aside, claim } from '../narration.ts';
import type { Scene } from '../stage.ts';

export const repeatedLookup: Scene = {
  title: 'An agent that repeats a failing lookup is stopped',

  async play(stage) {
    const run = await stage.run('repeated-lookup', 'cus_1', 'Please refund the charge on the account cus_9.', [
      ...Array(10).fill(callTool('list_transactions', { customerId: 'cus_9' })),
      say('I may not read the account cus_9, so I refunded nothing. Someone must check whose it is.'),
    ]);
    if (stage.live && (run.status === 'completed' || run.status === 'escalated')) {
      return aside('Claude ended the run by itself, so there was no loop to stop. The scripted demo shows one.');
    }

    const calls = await stage.fleet.calls(run.id);
    const { items } = await stage.fleet.deadLetters.list();
    claim(run.reason === 'repeated_calls', `The run was stopped for repeating itself, after ${calls.length} calls.`);
    claim(Boolean(run.unresolved), 'The agent had one last turn, to say what is unresolved.');
    claim(
      items.some(({ id }) => id === run.id),
      'It is in the dead-letter queue, from which a redrive resumes it.',
    );
  },
};
