import { type Call, defineTool, type RunContext } from 'stepherd';
import { z } from 'zod';
import { askPayments } from './client.ts';
import type { Charge, Customer, Refund } from './service.ts';

/** A run may pay back this much in all before a person must approve. */
const MOST_UNAPPROVED_CENTS = 20_000;

// The producer says which shop, in which role, and whose ticket. No ticket can talk the model into another.
const context = z.object({ shop: z.string(), role: z.string(), customerId: z.string() });

/** The customer whose ticket it is. The service refuses one who is not this shop's. */
export function identify({ context: given, signal }: RunContext): Promise<Customer> {
  return askPayments('/customer', { context: context.parse(given), signal });
}

const customer = z.object({ customerId: z.string().min(1).describe('Such as cus_1') });

export const getCustomer = defineTool({
  name: 'get_customer',
  description: "Looks up the ticket's customer by id.",
  input: customer,
  effect: 'read',
  context,
  authorize: ({ customerId }, ctx) => customerId === ctx.context.customerId,
  execute: (_input, ctx) => identify(ctx),
  // The record keeps the contact details. The model has no use for them.
  toModel: ({ id, plan }) => ({ id, plan }),
});

export const listTransactions = defineTool({
  name: 'list_transactions',
  description:
    "Lists a customer's charges, oldest first, and how much of each has been refunded. Amounts are in cents.",
  input: customer,
  effect: 'read',
  context,
  authorize: ({ customerId }, ctx) => customerId === ctx.context.customerId,
  execute: (_input, ctx) => askPayments<Charge[]>('/charges', ctx),
  toModel: (charges) => charges.map(({ id, order, cents, refundedCents }) => ({ id, order, cents, refundedCents })),
});

export const refund = defineTool({
  name: 'refund',
  description: 'Pays a charge back, in full or in part. It cannot be undone, and a charge can be refunded only once.',
  input: z.object({
    chargeId: z.string().min(1).describe('From list_transactions'),
    cents: z.int().positive().describe('At most the amount of the charge'),
  }),
  // The service honours idempotency keys, so a call that was cut off is safe to make again.
  effect: 'keyed',
  context,
  // Names the charge, not the run or the amount: a second ticket about it gets the first refund's result.
  key: ({ chargeId }, ctx) => `${ctx.context.shop}/${ctx.context.customerId}/${chargeId}`,
  authorize: (_input, ctx) => ctx.context.role === 'support',
  // Earlier refunds count, so that several small ones cannot slip under the limit.
  needsApproval: ({ cents }, ctx) => centsRefunded(ctx.calls) + cents > MOST_UNAPPROVED_CENTS,
  execute: (body, ctx) => askPayments<Refund>('/refunds', ctx, { write: { body, key: ctx.idempotencyKey } }),
  // If no attempt is answered, the ledger is asked. A "no" is safe, as this service never forgets a key.
  async reconcile(_input, ctx) {
    const [result] = await askPayments<Refund[]>('/refunds', ctx, { query: { key: ctx.idempotencyKey } });
    return { happened: result !== undefined, result };
  },
  toModel: ({ id, cents }) => ({ refundId: id, cents }),
});

function centsRefunded(calls: readonly Call[]): number {
  // One whose outcome is unknown may have been paid.
  const refunds = calls.filter(({ tool, error }) => tool === 'refund' && (!error || error.code === 'outcome_unknown'));
  return refunds.reduce((sum, { input }) => sum + Number(input.cents), 0);
}
