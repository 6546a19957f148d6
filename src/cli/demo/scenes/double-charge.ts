import { callTool, say } from '../../../testing/index.ts';
import { claim } from '../narration.ts';
import { describeRefunds } from '../payments.ts';
import type { Scene } from '../stage.ts';

export const doubleCharge: Scene = {
  title: 'A customer charged twice is refunded once',

  async play(stage) {
    const run = await stage.run('double-charge', 'cus_1', 'I was charged twice for order A-17.', [
      callTool('list_transactions', { customerId: 'cus_1' }),
      callTool('refund', { chargeId: 'ch_2', cents: 4_900 }),
      say('Order A-17 was charged twice, as ch_1 and ch_2. I refunded ch_2 in full.'),
    ]);

    const { ledger } = stage.payments;
    claim(run.status === 'completed', `The run completed in ${run.steps} steps, each a BullMQ job of its own.`);
    claim(ledger.length === 1, `The payments ledger has one refund: ${describeRefunds(ledger)}.`);
  },
};
