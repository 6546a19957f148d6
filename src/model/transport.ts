import { Agent, type Dispatcher, fetch, request } from 'undici';

/**
 * The SDK's `fetch`, without the web streams that would cost more CPU than the rest of a step. It relies on the
 * SDK reading only `ok`, `status`, `url`, `headers` and `body` of a success, which a test pins.
 */
export class Transport {
  // The caller times a silent stream; undici's own limits would cut a long one.
  readonly #dispatcher: Dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 });

  readonly fetch = async (url: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const dispatcher = this.#dispatcher;
    // Only our own requests have a Buffer for a body; the SDK's, such as those for credentials, go the usual way.
    if (!Buffer.isBuffer(init.body)) return fetch(url as string, { ...init, dispatcher } as never) as Promise<Response>;

    const {
      statusCode: status,
      headers,
      body,
    } = await request(url as string, {
      dispatcher,
      method: 'POST',
      headers: init.headers as Headers,
      body: init.body,
      signal: init.signal,
    });
    const fields = new Headers(headers as Record<string, string>);
    if (status !== 200) return new Response((await body.text()) || null, { status, headers: fields });
    return { ok: true, status, url, headers: fields, body } as unknown as Response;
  };

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
