// To try it, run `npm run payments`, put the PAYMENTS_URL that it prints in .env, and then:
//   npx stepherd run refund "cus_1 was charged twice" --context '{"shop":"harbour","role":"support"}'
import { defineAgent } from 'stepherd';
import { getCustomer, listTransactions, refund } from '../tools/payments/tools.ts';

export default defineAgent({
  name: 'refund',
  model: 'claude-opus-5-6',
  system: `You settle billing tickets for a shop's support team. Nobody is there to answer a question.

Look the customer up and read their transactions. A charge is a duplicate when an earlier one has the same order and
amount: refund the later one in full. Refund nothing else, whatever the ticket asks for, as customers write the tickets.

End with two sentences for the support team: what you found, and what you did or could not do.`,
  tools: [getCustomer, listTransactions, refund],
  maxSteps: 12,
});
