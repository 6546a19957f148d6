// A small payments provider, in memory. Like a real one, it trusts no caller with amounts or with retries.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { z } from 'zod';

export interface Customer {
  id: string;
  shop: string;
  email: string;
  plan: string;
}

export interface Charge {
  id: string;
  shop: string;
  customerId: string;
  order: string;
  cents: number;
  refundedCents: number;
}

export interface Refund {
  id: string;
  chargeId: string;
  cents: number;
}

/** A request that was answered with a refund, new or repeated. */
export interface RefundRequest {
  key: string;
  userAgent: string;
  refund: Refund;
}

class Refusal extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

const refundSchema = z.object({ chargeId: z.string(), cents: z.int().positive() });

export class PaymentsService {
  /** All the money that has been paid back. */
  readonly ledger: Refund[] = [];
  readonly requests: RefundRequest[] = [];
  /** Awaited once a refund is paid and before its caller is told: the worst moment for a crash. */
  beforeAnswer?: (request: RefundRequest) => unknown;

  readonly #customers: Customer[] = [
    { id: 'cus_1', shop: 'harbour', email: 'cus_1@example.com', plan: 'monthly' },
    { id: 'cus_2', shop: 'harbour', email: 'cus_2@example.com', plan: 'yearly' },
    { id: 'cus_3', shop: 'harbour', email: 'cus_3@example.com', plan: 'team' },
  ];
  readonly #charges: Charge[] = [
    { id: 'ch_1', customerId: 'cus_1', order: 'A-17', cents: 4_900 },
    { id: 'ch_2', customerId: 'cus_1', order: 'A-17', cents: 4_900 },
    { id: 'ch_3', customerId: 'cus_2', order: 'B-40', cents: 12_000 },
    { id: 'ch_4', customerId: 'cus_2', order: 'B-40', cents: 12_000 },
    { id: 'ch_5', customerId: 'cus_3', order: 'C-52', cents: 45_000 },
    { id: 'ch_6', customerId: 'cus_3', order: 'C-52', cents: 45_000 },
  ].map((charge) => ({ ...charge, shop: 'harbour', refundedCents: 0 }));

  readonly #server = createServer(async (request, response) => {
    const [status, body] = await this.#answer(request).then(
      (answer) => [200, answer] as const,
      (error) => [error instanceof Refusal ? error.status : 500, { code: error.code, message: error.message }] as const,
    );
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });

  /** Listens on loopback, by default on any free port, and gives the address for PAYMENTS_URL. */
  async listen(port = 0): Promise<string> {
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage): Promise<unknown> {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
    const customer = find(this.#customers, 'customer', searchParams.get('shop'), searchParams.get('customerId'));
    const charges = this.#charges.filter(({ customerId }) => customerId === customer.id);
    switch (`${request.method} ${pathname}`) {
      case 'GET /customer':
        return customer;
      case 'GET /charges':
        return charges;
      case 'POST /refunds':
        return this.#refund(customer.shop, charges, request);
      case 'GET /refunds': {
        const key = searchParams.get('key');
        const refunds = this.ledger.filter(({ chargeId }) => charges.some(({ id }) => id === chargeId));
        return key === null ? refunds : refunds.filter((refund) => refund === this.#paidWith(key));
      }
      default:
        throw new Refusal(404, 'no_such_route', 'Try GET /customer, GET /charges, GET /refunds or POST /refunds.');
    }
  }

  async #refund(shop: string, charges: Charge[], request: IncomingMessage): Promise<Refund> {
    const { 'idempotency-key': key, 'user-agent': userAgent = '' } = request.headers;
    const { data } = refundSchema.safeParse(await json(request).catch(() => undefined));
    if (!data || !key || typeof key !== 'string') {
      throw new Refusal(400, 'invalid_refund', 'Send an Idempotency-Key, a chargeId and a positive number of cents.');
    }

    const charge = find(charges, 'charge', shop, data.chargeId);
    const earlier = this.#paidWith(key);
    if (earlier && (earlier.chargeId !== charge.id || earlier.cents !== data.cents)) {
      throw new Refusal(409, 'key_reused', `This key has paid ${earlier.cents} cents of ${earlier.chargeId} already.`);
    }
    const served = { key, userAgent, refund: earlier ?? this.#pay(charge, data.cents) };
    this.requests.push(served);
    await this.beforeAnswer?.(served);
    return served.refund;
  }

  #paidWith(key: string): Refund | undefined {
    return this.requests.find((seen) => seen.key === key)?.refund;
  }

  #pay(charge: Charge, cents: number): Refund {
    const left = charge.cents - charge.refundedCents;
    if (cents > left) throw new Refusal(422, 'amount_too_large', `Only ${left} cents of ${charge.id} can be refunded.`);
    charge.refundedCents += cents;
    const refund = { id: `re_${this.ledger.length + 1}`, chargeId: charge.id, cents };
    this.ledger.push(refund);
    return refund;
  }
}

function find<Item extends Customer | Charge>(items: Item[], kind: string, shop: unknown, id: unknown): Item {
  const item = items.find((each) => each.shop === shop && each.id === id);
  if (!item) throw new Refusal(404, `no_such_${kind}`, `There is no ${kind} ${id} here.`);
  return item;
}
