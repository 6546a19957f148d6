import Anthropic, { APIConnectionError, APIError } from '@anthropic-ai/sdk';
import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import { StepherdError } from '../base/errors.ts';
import { parseOr } from '../base/json.ts';
import type { Carrier, Receiver, Sending } from './carrier.ts';

// The caller times a silent stream; undici's own limits would cut a long one.
const LIMITS = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 };
// A proxy would take these for its own machine.
const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$)/i;

interface Target {
  origin: string;
  path: string;
  headers: string[];
}

/**
 * Posts with undici alone: the SDK's request pipeline and web streams would cost more CPU than the rest of a step.
 * With a key, the address and headers never change, so the SDK is asked for them once. A test pins that they are its own.
 */
export class Direct implements Carrier {
  readonly client: Anthropic;
  readonly #dispatcher: Dispatcher;
  #target?: Promise<Target>;

  constructor(apiKey?: string, baseURL?: string) {
    this.client = new Anthropic({
      apiKey,
      baseURL,
      fetch: (url, init) => fetch(url as string, { ...init, dispatcher: this.#dispatcher } as never) as never,
      openTelemetry: false,
    });
    checkSettings(this.client);
    this.#dispatcher = LOOPBACK.test(this.client.baseURL) ? new Agent(LIMITS) : throughAnyProxy();
  }

  send(body: Buffer, receiver: Receiver): Sending {
    const exchange = new Exchange(receiver);
    this.#target ??= targetOf(this.client);
    this.#target
      .then((target) => exchange.begin(this.#dispatcher, target, body))
      .catch((error) => exchange.abort(error));
    return exchange;
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}

/** With any of these no request could be sent, and every run would be retried until it failed. */
function checkSettings({ apiKey, authToken, baseURL }: Anthropic): void {
  const key = apiKey || authToken;
  if (!key) {
    const message = 'There is no Claude API key: set ANTHROPIC_API_KEY in the environment or in .env.';
    throw new StepherdError('no_api_key', message);
  }
  if (/[^ -~]/.test(key.trim())) {
    const message = 'The Claude API key has a line break or a character that no key has: copy it again.';
    throw new StepherdError('invalid', message);
  }
  if (!/^https?:/i.test(baseURL) || !URL.canParse(baseURL)) {
    throw new StepherdError('invalid', 'ANTHROPIC_BASE_URL is not an address: write it as https://host/path.');
  }
}

async function targetOf(client: Anthropic): Promise<Target> {
  const { url, req } = await client.buildRequest({ method: 'post', path: '/v1/messages', body: {} });
  const { origin, pathname, search } = new URL(url);
  return { origin, path: pathname + search, headers: [...req.headers].flat() };
}

type Fields = Record<string, string>;

interface Refusal {
  status: number;
  fields: Fields;
  chunks: Buffer[];
}

/** One request and its response. */
class Exchange implements Sending, Dispatcher.DispatchHandler {
  readonly done: Promise<void>;
  readonly #receiver: Receiver;
  #resolve!: () => void;
  #reject!: (error: Error) => void;
  #origin = '';
  #controller?: Dispatcher.DispatchController;
  #aborted?: Error;
  #refusal?: Refusal;

  constructor(receiver: Receiver) {
    this.#receiver = receiver;
    this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  begin(dispatcher: Dispatcher, { origin, path, headers }: Target, body: Buffer): void {
    this.#origin = origin;
    dispatcher.dispatch({ origin, path, method: 'POST', headers, body }, this);
  }

  abort(reason: Error = new Error('The request was aborted')): void {
    this.#aborted = reason;
    this.#reject(reason);
    this.#controller?.abort(reason);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#aborted) controller.abort(this.#aborted);
  }

  onResponseStart(_controller: unknown, status: number, headers: object): void {
    const fields = headers as Fields;
    if (status >= 300) this.#refusal = { status, fields, chunks: [] };
    else if (status >= 200) this.#receiver.onHeaders({ get: (name) => fields[name] ?? null });
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    try {
      if (this.#refusal) this.#refusal.chunks.push(chunk);
      else this.#receiver.onChunk(chunk);
    } catch (error) {
      this.abort(error as Error);
    }
  }

  onResponseEnd(): void {
    if (this.#refusal) this.#reject(errorOf(this.#refusal));
    else this.#resolve();
  }

  onResponseError(_controller: unknown, cause: Error & { code?: string }): void {
    const message = `Connection to ${new URL(this.#origin).host} failed: ${cause.message || cause.code}`;
    this.#reject(new APIConnectionError({ message, cause }));
  }
}

function errorOf({ status, fields, chunks }: Refusal): Error {
  const text =
    status < 400
      ? 'A redirect is not followed: set ANTHROPIC_BASE_URL to where it leads.'
      : Buffer.concat(chunks).toString();
  // A gateway's error is often a page.
  return APIError.generate(status, parseOr(text, undefined) as object | undefined, text, new Headers(fields));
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
