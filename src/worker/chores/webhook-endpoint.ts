import { unescape as decode } from 'node:querystring';
import { Webhook } from 'standardwebhooks';
import { Agent, request } from 'undici';
import { z } from 'zod';
import { durationSchema } from '../../run/names.ts';
import type { Delivery } from '../../store/fleet/webhooks.ts';

export interface WebhookOptions {
  /** Default: `STEPHERD_WEBHOOK_URL`. */
  url?: string;
  /** `whsec_` and a key in base64. Default: `STEPHERD_WEBHOOK_SECRET`. */
  secret?: string;
  /** How long a webhook is retried before it becomes a dead letter. Default: a day. */
  retryMs?: number;
}

const SECRET_REMEDY = 'set STEPHERD_WEBHOOK_SECRET to "whsec_" and the output of "openssl rand -base64 32"';

const settingsSchema = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'set STEPHERD_WEBHOOK_URL to an http:// or https:// address' }),
  secret: z.string(SECRET_REMEDY).refine(canSign, SECRET_REMEDY),
  retryMs: durationSchema.default(24 * 3_600_000),
});

export type WebhookSettings = z.output<typeof settingsSchema>;

export const webhookSchema = z.preprocess(withEnvironment, settingsSchema.nullable()).prefault(() => {
  return process.env.STEPHERD_WEBHOOK_URL?.trim() ? {} : false;
});

function withEnvironment(given: unknown): unknown {
  if (given === false) return null;
  if (typeof given !== 'object' || given === null) return given;
  const { STEPHERD_WEBHOOK_URL, STEPHERD_WEBHOOK_SECRET } = process.env;
  const { url = STEPHERD_WEBHOOK_URL, secret = STEPHERD_WEBHOOK_SECRET, ...rest }: WebhookOptions = given;
  return { url, secret, ...rest };
}

function canSign(secret: string): boolean {
  try {
    return Boolean(new Webhook(secret));
  } catch {
    return false;
  }
}

const TIMEOUT_MS = 10_000;
const ANSWER_BYTES = 64 * 1024;

/** The operator's address for webhooks. Only its origin is ever named, since the rest may hold a secret. */
export class WebhookEndpoint {
  readonly #url: URL;
  readonly #signer: Webhook;
  readonly #headers: Record<string, string> = { 'content-type': 'application/json', 'user-agent': 'stepherd' };
  readonly #dispatcher = new Agent();

  constructor({ url, secret }: WebhookSettings) {
    this.#url = new URL(url);
    this.#signer = new Webhook(secret);
    const { username, password } = this.#url;
    if (username || password)
      this.#headers.authorization = `Basic ${Buffer.from(decode(`${username}:${password}`)).toString('base64')}`;
  }

  /** Says what went wrong, unless the answer is a 2xx. A redirect is not followed. */
  async post({ id, body }: Delivery): Promise<string | undefined> {
    const now = new Date();
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const headers = {
      ...this.#headers,
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': this.#signer.sign(id, now, body),
    };
    const { origin } = this.#url;
    try {
      const answer = await request(this.#url, { dispatcher: this.#dispatcher, method: 'POST', headers, body, signal });
      await answer.body.dump({ limit: ANSWER_BYTES }).catch(() => {});
      return answer.statusCode < 300 ? undefined : `${origin} answered ${answer.statusCode}`;
    } catch (error) {
      if (signal.aborted) return `${origin} did not answer in ${TIMEOUT_MS / 1000} s`;
      const { code, name } = error as NodeJS.ErrnoException;
      return `${origin} could not be reached (${code ?? name})`;
    }
  }

  /** Cuts the requests under way. */
  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
