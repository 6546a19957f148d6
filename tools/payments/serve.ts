// The payments service on its own, to try the refund agent by hand: `npm run payments [PORT]`.
import { PaymentsService } from './service.ts';

const payments = new PaymentsService();
payments.beforeAnswer = ({ refund }) => console.log(`${refund.id}: ${refund.cents} cents of ${refund.chargeId}`);

console.log(`PAYMENTS_URL=${await payments.listen(Number(process.argv[2] ?? 4242))}`);
console.log('In the shop "harbour", cus_1, cus_2 and cus_3 were each charged twice.');
