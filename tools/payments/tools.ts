import { defineTool } from 'stepherd';
import { z } from 'zod';
import { askPayments } from './client.ts';
import type { Charge, Customer, Refund } from './service.ts';

// The producer says who is asking, and for which shop. The model sees neither, so no ticket can talk it into another.
const context = z.object({ shop: z.string(), role: z.string() });
const customerId = z.string().min(1).describe('Such as cus_1');

export const getCustomer = defineTool({
  name: 'get_customer',
  description: "Looks up one of the shop's customers by id.",
  input: z.object({ customerId }),
  effect: 'read',
  context,
  execute: (query, ctx) => askPayments<Customer>('/customer', ctx, { query }),
  // The record keeps the contact details. The model has no use for them.
  toModel: ({ id, plan }) => ({ id, plan }),
});

export const listTransactions = defineTool({
  name: 'list_transactions',
  description:
    "Lists a customer's charges, oldest first, and how much of each has been refunded. Amounts are in cents.",
  input: z.object({ customerId }),
  effect: 'read',
  context,
  execute: (query, ctx) => askPayments<Charge[]>('/charges', ctx, { query }),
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
  key: ({ chargeId }, ctx) => `${ctx.context.shop}/${chargeId}`,
  authorize: (_input, ctx) => ctx.context.role === 'support',
  execute: (body, ctx) => askPayments<Refund>('/refunds', ctx, { body }),
  toModel: ({ id, cents }) => ({ refundId: id, cents }),
});
