import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorBody } from './api-error.ts';
import { randomId } from './blocks.ts';
import { frame, serverResultAt, toEvents } from './events.ts';
import type { Reply, Usage } from './message.ts';
import { type Breakage, fail, type MessageTurn, type Turn } from './turns.ts';

const JSON_TYPE = 'application/json';
const STREAM_TYPE = 'text/event-stream; charset=utf-8';
const PING_MS = 100;
// A client's fetch discards what it has not yet read when the socket fails.
const BEFORE_CUT_MS = 50;
// A server tool takes several short waits, so that a client in this same process has turns in which to hang up.
const SERVER_TOOL_WAITS = [10, 10, 10, 10, 10];

export interface Outcome {
  /** Zero until the response begins, and for good if it never does. */
  status: number;
  /** Set if the client went away before the response was complete. */
  aborted?: true;
  /** Of the whole reply, even if that was then broken. A client that leaves while a server tool runs pays for no more. */
  usage?: Usage;
}

/** Writes one response, well or in one of the scripted bad ways. */
export class Exchange {
  readonly #response: ServerResponse;
  readonly #outcome: Outcome;
  readonly #requestId = randomId('req');
  readonly #cutShort = new AbortController();
  #hungUp = false;

  constructor(response: ServerResponse, outcome: Outcome) {
    this.#response = response;
    this.#outcome = outcome;
    response.once('close', () => {
      if (response.writableEnded) return;
      if (!this.#hungUp) outcome.aborted = true;
      this.#cutShort.abort();
    });
  }

  /** For whatever response follows. */
  addHeaders(headers: Record<string, string>): void {
    this.#response.setHeaders(new Map(Object.entries(headers)));
  }

  sendJson(body: unknown, status = 200, headers?: Record<string, string>): void {
    this.#begin(status, JSON_TYPE, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  }

  async sendFault(turn: Exclude<Turn, MessageTurn>): Promise<void> {
    if (!(await this.#wait(turn.delayMs))) return;
    switch (turn.kind) {
      case 'fail':
        return this.sendJson(turn.body ?? errorBody(turn, this.#requestId), turn.status, turn.headers);
      case 'raw': {
        const type = /^(event|data):/m.test(turn.body) ? STREAM_TYPE : JSON_TYPE;
        this.#begin(turn.status ?? 200, type, turn.headers).end(turn.body);
        return;
      }
      case 'drop':
        return this.#hangUp();
    }
  }

  async sendWhole({ message }: Reply, { delayMs, broken }: MessageTurn, onBegin: () => void): Promise<void> {
    if (!(await this.#wait(delayMs))) return;
    if (broken === 'error_event') return this.sendFault(fail(529));
    onBegin();
    const json = JSON.stringify(message);
    if (!broken) return this.sendJson(json);
    this.#begin(200, JSON_TYPE).write(json.slice(0, json.length / 2));
    await this.#finish(broken);
  }

  async sendStream(reply: Reply, { delayMs, broken }: MessageTurn, onBegin: () => void): Promise<void> {
    const [start, ...events] = toEvents(reply);
    onBegin();
    this.#begin(200, STREAM_TYPE).write(start);
    if (!(await this.#wait(delayMs, () => this.#response.write(frame('ping'))))) return;

    const end = broken === 'ends_early' ? -1 : broken && events.length - 2 - Math.floor((events.length - 2) / 4);
    const sent = events.slice(0, end);
    if (reply.usageAfter) await this.#writeInPasses(sent, reply.usageAfter);
    else this.#response.write(sent.join(''));
    await this.#finish(broken);
  }

  /** The pass that reads a result is billed from the moment that the result is sent. */
  async #writeInPasses(events: string[], usageAfter: (blocks: number) => Usage): Promise<void> {
    for (const event of events) {
      const index = serverResultAt(event);
      for (const waitMs of index === undefined ? [] : SERVER_TOOL_WAITS) {
        if (await this.#wait(waitMs)) continue;
        this.#outcome.usage = usageAfter(index as number);
        return;
      }
      this.#response.write(event);
    }
  }

  async #finish(broken: Breakage | undefined): Promise<void> {
    if (broken === 'silent') return;
    if (broken === 'cut') {
      await new Promise((flushed) => this.#response.write('\n', flushed));
      if (await this.#wait(BEFORE_CUT_MS)) this.#hangUp();
      return;
    }
    this.#response.end(broken === 'error_event' ? frame('error', errorBody(fail(529), this.#requestId)) : undefined);
  }

  #begin(status: number, contentType: string, headers: Record<string, string> = {}): ServerResponse {
    this.#outcome.status = status;
    this.#response.setHeader('content-type', contentType).setHeader('request-id', this.#requestId);
    return this.#response.writeHead(status, headers);
  }

  #hangUp(): void {
    this.#hungUp = true;
    this.#response.destroy();
  }

  /** Resolves to whether the client is still there, and early if it leaves. */
  async #wait(delayMs: number | undefined, ping?: () => void): Promise<boolean> {
    if (delayMs && !this.#response.destroyed) {
      const pings = ping && setInterval(ping, PING_MS);
      await sleep(Math.min(delayMs, 2 ** 31 - 1), undefined, { signal: this.#cutShort.signal }).catch(() => {});
      clearInterval(pings);
    }
    return !this.#response.destroyed;
  }
}
