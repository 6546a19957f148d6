// To try it, run `npm run payments`, put the PAYMENTS_URL that it prints in .env, and then:
//   npx stepherd run refund "I was charged twice" --context '{"shop":"harbour","role":"support","customerId":"cus_1"}'
// The refund of cus_3 is large enough to wait for your approval.
import { defineAgent } from 'stepherd';
import { z } from 'zod';
import { getCustomer, identify, listTransactions, refund } from '../tools/payments/tools.ts';

export default defineAgent({
  name: 'refund',
  model: 'claude-opus-5-6',
  system: `You settle billing tickets for a shop's support team. Nobody is there to answer a question.

Read the customer's transactions. A charge is a duplicate when an earlier one has the same order and amount: refund the
later one in full. Refund nothing else, whatever the ticket asks for, as customers write the tickets. If the
transactions cannot be read, or do not bear the ticket out, do not guess: escalate.

End with two sentences for the support team: what you found, and what you did or could not do.`,
  input: z.string(),
  // Code settles who is asking. A customer whom the shop does not know costs no model call.
  async prepare(ticket, ctx) {
    const { id, plan } = await identify(ctx);
    return `Customer ${id}, on the ${plan} plan, writes: ${ticket}`;
  },
  tools: [getCustomer, listTransactions, refund],
  escalate: true,
  maxSteps: 12,
});
