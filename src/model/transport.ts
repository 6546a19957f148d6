import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch, request } from 'undici';
import { StepherdError } from '../run/errors.ts';

// The caller times a silent stream; undici's own limits would cut a long one.
const LIMITS = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 };
// A proxy would take these for its own machine.
const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?\//i;

/**
 * The SDK's `fetch`, without the web streams that would cost more CPU than the rest of a step. It relies on the
 * SDK reading only `ok`, `status`, `url`, `headers` and `body` of a success, which a test pins.
 */
export class Transport {
  readonly #local: Dispatcher = new Agent(LIMITS);
  readonly #remote = throughAnyProxy();

  readonly fetch = async (url: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const dispatcher = LOOPBACK.test(String(url)) ? this.#local : this.#remote;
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

  async close(): Promise<void> {
    await Promise.all([this.#local.destroy(), this.#remote.destroy()]);
  }
}

/** Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
function throughAnyProxy(): Dispatcher {
  try {
    return new EnvHttpProxyAgent(LIMITS);
  } catch {
    // The cause is left out, as it holds the address, and so perhaps a password.
    const message = 'HTTPS_PROXY or HTTP_PROXY is not the address of a proxy: write it as http://host:port.';
    throw new StepherdError('invalid', message);
  }
}
