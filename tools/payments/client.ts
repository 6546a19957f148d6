import { ToolError } from 'stepherd';

interface Asker {
  context: { shop: string; customerId: string };
  signal: AbortSignal;
}

/** Reads or writes at the service in PAYMENTS_URL, always within the run's own shop and customer. */
export async function askPayments<Answer>(
  path: string,
  { context: { shop, customerId }, signal }: Asker,
  { query, write }: { query?: Record<string, string>; write?: { body: object; key: string } } = {},
): Promise<Answer> {
  const base = process.env.PAYMENTS_URL;
  if (!base) throw new ToolError('not_set_up', 'PAYMENTS_URL is not set on the worker. `npm run payments` prints one.');

  const url = new URL(`${path}?${new URLSearchParams({ ...query, shop, customerId })}`, base);
  // So that the service's log says which process asked.
  const headers = { 'user-agent': `refund-agent/${process.pid}` };
  const post = write && {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json', 'idempotency-key': write.key },
    body: JSON.stringify(write.body),
  };
  const response = await fetch(url, { headers, signal, ...post });
  if (response.ok) return (await response.json()) as Answer;

  // A ToolError promises that nothing happened. After a 5xx or a lost connection, the money may have moved.
  if (response.status >= 500) throw new Error(`The payments service answered ${response.status}.`);
  const { code, message } = (await response.json()) as { code: string; message: string };
  throw new ToolError(code, message, { retryable: response.status === 429 });
}
