import { setTimeout as sleep } from 'node:timers/promises';
import type { CallToolResult, Client, Tool as Listed } from '@modelcontextprotocol/client';
import { ToolError } from '../agent/tool-error.ts';
import { StepherdError } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { type McpOptions, nameOf } from './options.ts';
import type { Sdk } from './sdk.ts';
import { openLink } from './transports.ts';

const PING_MS = 5000;
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** One client of one server, shared by all calls, and made again when the server has died or hangs. */
export class Connection {
  readonly #sdk: Sdk;
  readonly #options: McpOptions;
  readonly #connectMs: number;
  #client?: Client;
  #opening?: Promise<Client>;
  #probing?: Promise<void>;
  readonly #closed = new AbortController();

  constructor(sdk: Sdk, options: McpOptions) {
    this.#sdk = sdk;
    this.#options = options;
    this.#connectMs = options.connectTimeoutMs ?? 60_000;
  }

  async listTools(): Promise<Listed[]> {
    const client = await this.#ready();
    const { tools } = await client.listTools(undefined, { timeout: this.#connectMs }).catch((cause) => {
      throw this.#unavailable('did not list its tools', cause);
    });
    return tools;
  }

  /** Throws a `ToolError` only if the call cannot have run. */
  async call(
    name: string,
    input: JsonObject,
    { signal, timeoutMs }: { signal: AbortSignal; timeoutMs: number },
  ): Promise<CallToolResult> {
    // Given up well before the call's own timeout, which would leave in doubt a call that was never sent.
    const client = await this.#readyWithin(timeoutMs / 2).catch((cause) => {
      throw notSent(cause);
    });
    try {
      // Not `callTool`, which reports a result that misses its schema as if the input had been refused.
      const request = { method: 'tools/call', params: { name, arguments: input } } as const;
      return (await client.request(request, {
        signal,
        timeout: Math.min(2 * timeoutMs, 2 ** 31 - 1),
      })) as CallToolResult;
    } catch (error) {
      const { ProtocolError, INVALID_PARAMS, METHOD_NOT_FOUND } = this.#sdk;
      if (error instanceof ProtocolError && [INVALID_PARAMS, METHOD_NOT_FOUND].includes(error.code as never))
        throw new ToolError('mcp_error', error.message);
      this.#probe(client);
      throw this.#wasTurnedAway(error) ? notSent(error) : error;
    }
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#opening?.catch(() => {});
    await this.#client?.close();
  }

  async #readyWithin(ms: number): Promise<Client> {
    const done = new AbortController();
    const late = sleep(ms, undefined, done).then(() => Promise.reject(new Error(`No connection in ${ms} ms`)));
    return Promise.race([this.#ready(), late]).finally(() => done.abort());
  }

  async #ready(): Promise<Client> {
    await this.#probing;
    this.#closed.signal.throwIfAborted();
    if (this.#client?.transport) return this.#client;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #open(): Promise<Client> {
    const client = new this.#sdk.Client({ name: 'stepherd', version: '1' });
    const { transport, lastWords } = openLink(this.#sdk, this.#options);
    try {
      await client.connect(transport, { timeout: this.#connectMs, signal: this.#closed.signal });
    } catch (cause) {
      await transport.close();
      throw this.#unavailable('did not answer', cause, lastWords());
    }
    // Over HTTP nothing closes when the server dies: a call would only wait out its time.
    if ('url' in this.#options) client.onerror = () => this.#probe(client);
    this.#client = client;
    return client;
  }

  /** A slow call is no reason to cut off the others, so the server is dropped only if it ignores a ping too. */
  #probe(client: Client): void {
    if (client !== this.#client || !client.transport) return;
    const drop = (error: unknown): void => {
      if (error instanceof this.#sdk.ProtocolError) return; // an answer, if not the right one
      this.#client = undefined;
      client.close().catch(() => {});
    };
    this.#probing ??= client
      .ping({ timeout: PING_MS })
      .then(() => {}, drop)
      .finally(() => {
        this.#probing = undefined;
      });
  }

  /** A 4xx includes the answer of a restarted server to a session that it does not know. */
  #wasTurnedAway(error: unknown): boolean {
    if (error instanceof this.#sdk.SdkHttpError)
      return error.status >= 400 && error.status < 500 && error.status !== 408;
    return NEVER_CONNECTED.includes(systemCode(error) ?? '');
  }

  #unavailable(what: string, cause: unknown, lastWords = ''): StepherdError {
    const why = lastWords || systemCode(cause) || (cause as Error).message;
    const remedy = 'url' in this.#options ? 'check its url and headers' : 'check its command, args and env';
    return new StepherdError('unavailable', `${nameOf(this.#options)} ${what} (${why}): ${remedy}.`, { cause });
  }
}

function notSent(cause: unknown): ToolError {
  const message = "The tool's server could not be reached, so the call was not made.";
  return new ToolError('mcp_unavailable', message, { retryable: true, cause });
}

function systemCode(error: unknown): string | undefined {
  return ((error as Error | undefined)?.cause as NodeJS.ErrnoException | undefined)?.code;
}
