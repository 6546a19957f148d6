import { defineTool, ToolError } from 'stepherd';
import { z } from 'zod';

// Put your database or API here.
const orders = new Map([
  ['A-17', { status: 'shipped', arrives: 'Thursday' }],
  ['B-40', { status: 'packing', arrives: 'next week' }],
]);

export const getOrder = defineTool({
  name: 'get_order',
  description: 'Gives the status of an order, and when it arrives.',
  input: z.object({ orderId: z.string().describe('Such as A-17') }),
  // What running it twice would do. A tool that changes something is 'idempotent', 'keyed' or 'once'.
  effect: 'read',
  execute({ orderId }) {
    const order = orders.get(orderId);
    // The model reads a ToolError's message. It never sees that of any other exception.
    if (!order) throw new ToolError('no_such_order', `There is no order ${orderId}.`, { fields: ['orderId'] });
    return order;
  },
});
