import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { z } from 'zod';
import { check, StepherdError } from '../../base/errors.ts';
import { FakeApi, type SeenRequest } from './api.ts';
import { type BatchOptions, batchOptionsSchema, type SeenBatch } from './batch.ts';
import { type Bill, billFor } from './bill.ts';
import type { ModelOptions } from './models.ts';
import { type RateLimitOptions, rateLimitsSchema } from './rate-limits.ts';
import { type Script, ScriptPlayer } from './script.ts';
import { type Turn, turnSchema } from './turns.ts';

export interface FakeClaudeOptions extends ModelOptions {
  /** Default: any free port. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: no turns. */
  script?: Script;
  /** How Message Batches behave. Default: each ends at once. */
  batches?: BatchOptions;
  /** How long a `5m` cache entry lives; a `1h` entry lives twelve times as long. Default: 300,000. */
  cacheTtlMs?: number;
  /** Default: none. */
  rateLimits?: RateLimitOptions;
}

export interface FakeClaude {
  /** For `ANTHROPIC_BASE_URL`, or the SDK's `baseURL`. Any key is accepted. */
  readonly url: string;
  /** Every Messages request, in order of arrival. */
  readonly requests: SeenRequest[];
  /** The message of each request that broke a rule of the API. Scripted faults are not among them. */
  readonly rejected: string[];
  /** Every Message Batch, in order of creation. Their requests are not in `requests`. */
  readonly batches: SeenBatch[];
  /** Changes these options, for batches that are yet to be created. */
  setBatches(changes: BatchOptions): void;
  /** What every reply so far has cost. */
  bill(): Bill;
  /** Replaces the script. Conversations under way start at its first turn. */
  script(script: Script): void;
  /** Answers every valid request, probes too, with this turn, until called with `undefined`. */
  outage(turn: Turn | undefined, options?: { model?: string }): void;
  /** Answers 404 for this model from now on. */
  retire(model: string): void;
  /** Stops listening and closes every connection. */
  close(): Promise<void>;
}

const optionsSchema = z.object({
  port: z.int().min(0).max(65_535).default(0),
  host: z.string().min(1).default('127.0.0.1'),
  cacheTtlMs: z.number().nonnegative().optional(),
  rateLimits: rateLimitsSchema.optional(),
  contextWindow: z.int().positive().optional(),
  models: z.array(z.string()).optional(),
});

/** Starts a scripted stand-in for the Claude API: a real HTTP server that rejects what the API rejects. */
export async function startFakeClaude(options: FakeClaudeOptions = {}): Promise<FakeClaude> {
  const { port, host, ...settings } = check(optionsSchema, options, 'An option of the fake Claude');
  const api = new FakeApi(settings);
  api.player = new ScriptPlayer(options.script ?? []);
  const { batches } = api.batchApi;
  const setBatches = (changes: BatchOptions = {}): void => {
    api.batchApi.settings = check(batchOptionsSchema, { ...api.batchApi.settings, ...changes }, 'An option of batches');
  };
  setBatches(options.batches);

  // Idle connections stay open: closing one races a client that is reusing it, which would be an unscripted fault.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => void api.handle(request, response));
  await once(server.listen({ port, host, backlog: 4096 }), 'listening').catch((cause: Error) => {
    const message = `The fake Claude cannot listen on ${host}:${port} (${cause.message}). Choose another port or host.`;
    throw new StepherdError('unavailable', message, { cause });
  });

  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    requests: api.requests,
    rejected: api.rejected,
    batches,
    setBatches,
    bill: () => billFor(api.requests, batches),
    script(script) {
      api.player = new ScriptPlayer(script);
    },
    outage(turn, { model } = {}) {
      check(turnSchema.optional(), turn, 'The outage');
      api.outage = turn && { turn, model };
    },
    retire(model) {
      api.retired.add(model);
    },
    close: () =>
      new Promise((resolve) => {
        for (const batch of batches) batch.stop();
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
