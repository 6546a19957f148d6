import { join } from 'node:path';
import { createJiti } from 'jiti';
import { PACKAGE_FOLDER } from '../../base/package.ts';

export interface Refund {
  id: string;
  chargeId: string;
  cents: number;
}

export interface RefundRequest {
  key: string;
  userAgent: string;
  refund: Refund;
}

/** What the demo uses of the example's service, which ships as TypeScript beside its tools. */
export interface Payments {
  ledger: Refund[];
  requests: RefundRequest[];
  beforeAnswer?: (request: RefundRequest) => unknown;
  listen(): Promise<string>;
  close(): void;
}

export async function loadPayments(): Promise<Payments> {
  const file = join(PACKAGE_FOLDER, 'tools/payments/service.ts');
  const jiti = createJiti(import.meta.url, { fsCache: false });
  const { PaymentsService } = await jiti.import<{ PaymentsService: new () => Payments }>(file);
  return new PaymentsService();
}

export function describeRefunds(refunds: Refund[]): string {
  const each = refunds.map(({ id, chargeId, cents }) => `${id}, $${(cents / 100).toFixed(2)} of ${chargeId}`);
  return each.join('; ') || 'none';
}
