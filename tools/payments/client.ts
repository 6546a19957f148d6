import { type ExecuteContext, ToolError } from 'stepherd';

/** Reads with a `query`, or writes a `body`, at the service in PAYMENTS_URL. */
export async function askPayments<Answer>(
  path: string,
  ctx: ExecuteContext<{ shop: string }>,
  { query, body }: { query?: Record<string, string>; body?: object },
): Promise<Answer> {
  const base = process.env.PAYMENTS_URL;
  if (!base) throw new ToolError('not_set_up', 'PAYMENTS_URL is not set on the worker. `npm run payments` prints one.');

  const url = new URL(`${path}?${new URLSearchParams({ ...query, shop: ctx.context.shop })}`, base);
  // So that the service's log says which process asked.
  const headers = { 'user-agent': `refund-agent/${process.pid}` };
  const write = body && {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json', 'idempotency-key': ctx.idempotencyKey },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, { headers, signal: ctx.signal, ...write });
  if (response.ok) return (await response.json()) as Answer;

  // A ToolError promises that nothing happened. After a 5xx or a lost connection, the money may have moved.
  if (response.status >= 500) throw new Error(`The payments service answered ${response.status}.`);
  const { code, message } = (await response.json()) as { code: string; message: string };
  throw new ToolError(code, message, { retryable: response.status === 429 });
}
