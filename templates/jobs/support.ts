import { defineAgent } from 'stepherd';
import { getOrder } from '../tools/orders.ts';

// Each file in jobs/ is one agent. Try this one with: npx stepherd run support "Where is order A-17?"
export default defineAgent({
  name: 'support',
  model: 'claude-opus-5-6',
  system: "You answer a shop's customers. Look an order up before you say anything about it, and be brief.",
  tools: [getOrder],
});
