import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Delivery,
  deadLetterWebhook,
  enableWebhooks,
  leaseWebhooks,
  markDelivered,
  postponeWebhook,
} from '../../store/fleet/webhooks.ts';
import type { Notices } from '../../store/redis/notices.ts';
import type { Store } from '../../store/store.ts';
import { type Chore, every } from './every.ts';
import { WebhookEndpoint, type WebhookSettings } from './webhook-endpoint.ts';

const AT_ONCE = 16;
const POLL_MS = 5000;
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 30 * 60_000;
const CLOSE_MS = 2000;

/** Delivers the outbox, at least once. Any number of workers can, side by side. */
export class Webhooks {
  readonly #store: Store;
  readonly #endpoint: WebhookEndpoint;
  readonly #retryMs: number;
  readonly #leaseMs: number;
  readonly #sending = new Set<Promise<void>>();
  #flag?: Chore;
  #timer?: NodeJS.Timeout;
  #looking?: Promise<void>;
  #lookAgain = false;
  #closed = false;

  constructor(store: Store, settings: WebhookSettings, leaseMs: number) {
    this.#store = store;
    this.#endpoint = new WebhookEndpoint(settings);
    this.#retryMs = settings.retryMs;
    this.#leaseMs = leaseMs;
  }

  async start(notices: Notices): Promise<void> {
    this.#flag = await keepWebhooksEnabled(this.#store);
    notices.listen('outbox', () => this.#look());
    this.#look();
  }

  /** Gives what is due a moment to go out, such as the end of this worker's last run, and hands back the rest. */
  async close(): Promise<void> {
    this.#look();
    const sent = async (): Promise<void> => {
      while (this.#looking || this.#sending.size > 0) await Promise.all([this.#looking, ...this.#sending]);
    };
    await Promise.race([sent(), sleep(CLOSE_MS, undefined, { ref: false })]);

    this.#closed = true;
    this.#flag?.stop();
    clearTimeout(this.#timer);
    await this.#endpoint.close();
    await Promise.race([sent(), sleep(CLOSE_MS, undefined, { ref: false })]);
  }

  /** One look at a time: a notice that comes meanwhile earns one more. */
  #look(): void {
    this.#lookAgain = Boolean(this.#looking);
    if (this.#looking || this.#closed || this.#sending.size >= AT_ONCE) return;
    clearTimeout(this.#timer);
    this.#looking = this.#sendDue()
      .catch((error) => this.#warn(error))
      .then((nextInMs) => {
        this.#looking = undefined;
        this.#timer = setTimeout(() => this.#look(), Math.min(Math.max(nextInMs ?? POLL_MS, 0), POLL_MS)).unref();
        if (this.#lookAgain) this.#look();
      });
  }

  async #sendDue(): Promise<number | null> {
    const { deliveries, nextInMs } = await leaseWebhooks(this.#store, AT_ONCE - this.#sending.size, this.#leaseMs);
    for (const delivery of deliveries) {
      const sending = this.#send(delivery)
        .catch((error) => this.#warn(error))
        .then(() => {
          this.#sending.delete(sending);
          this.#look();
        });
      this.#sending.add(sending);
    }
    return nextInMs;
  }

  async #send(delivery: Delivery): Promise<void> {
    const store = this.#store;
    const { id, attempt, ageMs } = delivery;
    const postpone = (forMs: number): Promise<void> => postponeWebhook(store, { id, attempt, forMs });
    const lease = every(this.#leaseMs / 3, store.logger, () => postpone(this.#leaseMs));
    const fault = await this.#endpoint.post(delivery).finally(() => lease.stop());
    if (!fault) return markDelivered(store, delivery);
    if (this.#closed) return postpone(0);

    if (ageMs >= this.#retryMs) {
      store.logger.error({ deadLetter: id, attempt }, `Gave up on a webhook: ${fault}`);
      return deadLetterWebhook(store, delivery, `Not delivered in ${attempt} attempts. At the last, ${fault}.`);
    }
    store.logger.warn({ webhook: id, attempt }, `Will send a webhook again: ${fault}`);
    const backoffMs = Math.min(FIRST_RETRY_MS * 2 ** (attempt - 1), LONGEST_RETRY_MS) * (0.5 + Math.random() / 2);
    return postpone(Math.ceil(Math.min(backoffMs, this.#retryMs - ageMs)));
  }

  #warn(error: Error): undefined {
    if (!this.#closed) this.#store.logger.warn({}, error.message);
  }
}

/** Has the whole fleet record webhooks. It says so again on each new connection, in case Redis has come back empty. */
export async function keepWebhooksEnabled(store: Store): Promise<Chore> {
  await enableWebhooks(store);
  store.redis.on('ready', () => enableWebhooks(store).catch(() => {}));
  return every(POLL_MS, store.logger, () => enableWebhooks(store));
}
