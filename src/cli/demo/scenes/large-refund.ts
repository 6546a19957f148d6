import { callTool, say } from '../../../testing/index.ts';
import { paint, print } from '../../print/terminal.ts';
import { formatPending } from '../../suggest.ts';
import { claim } from '../narration.ts';
import { describeRefunds } from '../payments.ts';
import type { Scene } from '../stage.ts';

export const largeRefund: Scene = {
  title: 'A large refund waits for a person',

  async play(stage) {
    const { payments, fleet } = stage;
    const before = payments.ledger.length;
    const waiting = await stage.run('large-refund', 'cus_3', 'I paid for order C-52 twice.', [
      callTool('list_transactions', { customerId: 'cus_3' }),
      callTool('refund', { chargeId: 'ch_6', cents: 45_000 }),
      say('Order C-52 was charged twice, as ch_5 and ch_6. I refunded ch_6 in full.'),
    ]);
    claim(waiting.reason === 'approval', 'The refund is over $200, so the run waits for approval.');
    claim(payments.ledger.length === before, 'Nothing has been paid.');
    print(...formatPending(waiting, {}), '', paint('yellow', 'The demo approves it, as "ops".'), '');

    for (const { callId } of waiting.pending) await fleet.approve(waiting.id, callId, { by: 'ops' });
    const run = await stage.follow(waiting.id);

    const { decision } = (await fleet.calls(run.id)).find(({ tool }) => tool === 'refund') ?? {};
    const refunds = payments.ledger.slice(before);
    claim(run.status === 'completed' && decision?.by === 'ops', 'The run completed, and records who approved.');
    claim(refunds.length === 1, `The payments ledger has one new refund: ${describeRefunds(refunds)}.`);
  },
};
