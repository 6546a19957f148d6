import type { Agent } from '../../agent/agent.ts';
import type { Answer } from '../../loop/model.ts';
import type { Batches } from '../../model/batches.ts';
import { mayUseServerTools } from '../../model/bound.ts';
import { classifyFault } from '../../model/faults.ts';
import {
  advanceBatch,
  closeBatch,
  type Delivery,
  deliver,
  dropBodies,
  gatherBatch,
  isKnownBatch,
  knowBatch,
  membersOf,
  type OpenBatch,
  openBatches,
  readBodies,
} from '../../store/backlogs/batches.ts';
import { type BacklogRecord, noteFindings } from '../../store/backlogs/record.ts';
import { backlogCap, type Settlement } from '../../store/limits/caps.ts';
import type { Store } from '../../store/store.ts';
import { addRemark, noteHoldUp } from './remarks.ts';

// The API takes 256 MB, but a batch is built in memory, and a worker may be building those of several backlogs.
const LARGEST = { count: 100_000, bytes: 32 * 1024 * 1024 };
const LONGEST_GATHERING_MS = 5 * 60_000;
const FIRST_POLL_MS = 1000;
const LONGEST_POLL_MS = 60_000;
const LONGEST_POLL_IF_UNWANTED_MS = 5000;
const CLOCK_SKEW_MS = 60_000;
const DELIVERED_AT_ONCE = { count: 200, chars: 4 * 1024 * 1024 };

const ASK_AGAIN: Answer = { kind: 'continue' };
const LEFT_TO_END = 'A batch that was found after a crash cannot be told from those of others, so it is left to end.';
const MOVED_TO_LIVE =
  'It runs live, at the full price: its agent uses server tools, and in a batch nothing could stop them at the cap.';
const FREE = { spentUsd: 0 };

interface Ports {
  store: Store;
  /** Missing where the client's platform has no Message Batches. */
  api?: Batches;
  signal: AbortSignal;
  /** How long a create that a dead worker began may take to show in the API's list. */
  settleMs: number;
}

/** This steward's dealings with one batch. */
interface Visits {
  nextAt: number;
  gapMs: number;
  unwanted: boolean;
  cancelled?: boolean;
  heldUp?: boolean;
  missingSince?: number;
}

/** Takes one backlog's pooled requests through Message Batches. All that must survive a crash is in Redis. */
export class Batcher {
  readonly #ports: Ports;
  readonly #visits = new Map<string, Visits>();
  #largest = LARGEST;
  #poolingSince?: number;

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** `quiet` says that no more requests are about to join the pool. */
  async advance(backlog: BacklogRecord, agent: Agent, quiet: boolean): Promise<void> {
    const { store } = this.#ports;
    if (backlog.mode === 'batch' && mayUseServerTools({ prompt: agent.prompt, noCalls: agent.toolChoice === 'none' })) {
      await addRemark(store, backlog, MOVED_TO_LIVE);
      return noteFindings(store, backlog, { mode: 'live' });
    }
    const unwanted = backlog.mode === 'live' || backlog.state === 'cancelled';
    this.#poolingSince = backlog.pooled > 0 ? (this.#poolingSince ?? Date.now()) : undefined;
    const due =
      quiet || backlog.pooled >= this.#largest.count || Date.now() - (this.#poolingSince ?? 0) > LONGEST_GATHERING_MS;
    if (backlog.pooled > 0 && (unwanted || (due && backlog.state === 'running')))
      await gatherBatch(store, backlog.name, this.#largest);
    else if (backlog.batchesOpen === 0) return;

    const open = await openBatches(store, backlog.name);
    for (const id of this.#visits.keys()) if (!open.some((batch) => batch.id === id)) this.#visits.delete(id);
    for (const batch of open) {
      const visits = this.#visits.get(batch.id) ?? { nextAt: 0, gapMs: FIRST_POLL_MS, unwanted };
      this.#visits.set(batch.id, visits);
      if (visits.unwanted !== unwanted) Object.assign(visits, { nextAt: 0, gapMs: FIRST_POLL_MS, unwanted });
      const paused = batch.state === 'gathering' && !unwanted && backlog.state !== 'running';
      if (!paused && visits.nextAt <= Date.now()) await this.#visit(backlog, batch, agent, visits);
    }
  }

  async #visit(backlog: BacklogRecord, batch: OpenBatch, agent: Agent, visits: Visits): Promise<void> {
    const { store, signal } = this.#ports;
    try {
      if (batch.state === 'sent') await this.#poll(backlog, batch, agent, visits);
      else if (batch.state === 'creating') await this.#recover(backlog, batch, visits);
      else if (visits.unwanted) await this.#answerAll(backlog, batch, ASK_AGAIN, FREE);
      else await this.#send(backlog, batch, agent);
      visits.heldUp = false;
      if (![...this.#visits.values()].some(({ heldUp }) => heldUp)) await noteHoldUp(store, backlog);
    } catch (error) {
      if (signal.aborted) return;
      visits.heldUp = true;
      await noteHoldUp(store, backlog, (error as Error).message);
    }
    visits.nextAt = Date.now() + visits.gapMs;
    visits.gapMs = nextGapMs(visits.gapMs, visits.unwanted);
  }

  async #send(backlog: BacklogRecord, batch: OpenBatch, agent: Agent): Promise<void> {
    const { store, api, signal } = this.#ports;
    if (!api) {
      const message = "This worker's client has no Message Batches. Resume the backlog in live mode, and redrive it.";
      return this.#answerAll(backlog, batch, { kind: 'rejected', reason: 'request_rejected', message }, FREE);
    }
    const { name } = backlog;
    const requests: [string, Buffer][] = [];
    for await (const ids of membersOf(store, batch)) requests.push(...(await readBodies(store, name, ids)));
    // A worker died while it was handing these back.
    if (requests.some(([, body]) => body.length === 0)) return this.#answerAll(backlog, batch, ASK_AGAIN, FREE);
    const { connection } = store;
    if (signal.aborted || !(await advanceBatch(store, { name, from: batch, to: { state: 'creating' } }))) return;

    const creating: OpenBatch = { ...batch, state: 'creating' };
    // After a fail-over that lost this record, the batch would be created and paid for again.
    await store.replicated(connection).catch(async (error) => {
      await advanceBatch(store, { name, from: creating, to: { state: 'gathering' } });
      throw error;
    });
    let apiId: string;
    try {
      apiId = await api.create(requests, signal);
    } catch (error) {
      return this.#createFailed(backlog, creating, error, agent);
    }
    await this.#record(backlog, creating, { apiId });
  }

  async #createFailed(backlog: BacklogRecord, batch: OpenBatch, error: unknown, agent: Agent): Promise<void> {
    const fault = classifyFault(error, agent.model);
    if (fault.kind === 'transient') throw error; // it may have been created, so it stays `creating`
    if (fault.kind !== 'rejected') {
      await advanceBatch(this.#ports.store, { name: backlog.name, from: batch, to: { state: 'gathering' } });
      throw error;
    }
    const tooLarge = (error as { status?: number }).status === 413 && batch.count > 1;
    if (tooLarge) this.#largest = { count: Math.ceil(batch.count / 2), bytes: Math.ceil(batch.bytes / 2) };
    await this.#answerAll(backlog, batch, tooLarge ? ASK_AGAIN : fault, FREE);
  }

  async #record(backlog: BacklogRecord, batch: OpenBatch, found: Pick<OpenBatch, 'apiId' | 'guessed'>): Promise<void> {
    const { store } = this.#ports;
    if (!(await advanceBatch(store, { name: backlog.name, from: batch, to: { state: 'sent', ...found } }))) return;
    // The polls start afresh, however long the create was held up.
    (this.#visits.get(batch.id) as Visits).gapMs = FIRST_POLL_MS;
    if (!found.guessed) await knowBatch(store, { apiId: found.apiId as string });
    for await (const ids of membersOf(store, batch)) await dropBodies(store, { name: backlog.name, requests: ids });
  }

  /** The answer to a create was lost. Sending it again blindly could pay for every request twice. */
  async #recover(backlog: BacklogRecord, batch: OpenBatch, visits: Visits): Promise<void> {
    const { store, api, signal, settleMs } = this.#ports;
    if (!api) return;
    const alike = await api.find(batch.count, batch.at - CLOCK_SKEW_MS, signal);
    const known = await Promise.all(alike.map((id) => isKnownBatch(store, id)));
    const [only, ...others] = alike.filter((_, index) => !known[index]);
    if (only && others.length === 0) return this.#record(backlog, batch, { apiId: only, guessed: true });
    if (only) return this.#lose(backlog, batch, 'several batches look like it');

    // Not counted from the start of the create, which may have spent minutes uploading.
    visits.missingSince ??= Date.now();
    if (Date.now() - visits.missingSince < settleMs) return;
    visits.missingSince = undefined;
    await advanceBatch(store, { name: backlog.name, from: batch, to: { state: 'gathering' } });
  }

  async #poll(backlog: BacklogRecord, batch: OpenBatch, agent: Agent, visits: Visits): Promise<void> {
    const { api, signal } = this.#ports;
    if (!api) return;
    const apiId = batch.apiId as string;
    try {
      if (await api.hasEnded(apiId, signal)) return await this.#collect(backlog, batch, agent, api);
    } catch (error) {
      if ((error as { status?: number }).status !== 404) throw error;
      return this.#lose(backlog, batch, 'the API no longer has it');
    }
    if (!visits.unwanted || visits.cancelled) return;
    // Until its results show whose it is, a batch that was found by its size may be another program's.
    if (batch.guessed) return addRemark(this.#ports.store, backlog, LEFT_TO_END);
    await api.cancel(apiId, signal);
    visits.cancelled = true;
  }

  async #collect(backlog: BacklogRecord, batch: OpenBatch, agent: Agent, api: Batches): Promise<void> {
    const { store, signal } = this.#ports;
    const unanswered = new Set<string>();
    for await (const ids of membersOf(store, batch)) for (const id of ids) unanswered.add(id);
    const deliveries: Delivery[] = [];
    let lines = 0;
    let heldChars = 0;
    for await (const { request, answer, chars } of api.results(batch.apiId as string, agent, signal)) {
      lines += 1;
      heldChars += chars;
      if (unanswered.delete(request))
        deliveries.push({ request, answer, settlement: settlementOf(answer, backlog, agent) });
      if (deliveries.length < DELIVERED_AT_ONCE.count && heldChars < DELIVERED_AT_ONCE.chars) continue;
      await deliver(store, backlog.name, deliveries.splice(0));
      heldChars = 0;
    }
    await deliver(store, backlog.name, deliveries);
    if (unanswered.size === 0) {
      await closeBatch(store, backlog.name, batch);
      return knowBatch(store, { apiId: batch.apiId as string });
    }
    if (lines < batch.count) throw new Error(`only ${lines} of its ${batch.count} results came`);
    await this.#lose(backlog, batch, 'the results were those of another batch');
  }

  async #lose(backlog: BacklogRecord, batch: OpenBatch, cause: string): Promise<void> {
    const remark = `A batch was lost (${cause}). Its calls count as spent, at their worst case, and are made again.`;
    await addRemark(this.#ports.store, backlog, remark);
    await this.#answerAll(backlog, batch, ASK_AGAIN);
  }

  async #answerAll({ name }: BacklogRecord, batch: OpenBatch, answer: Answer, settlement?: Settlement): Promise<void> {
    const { store } = this.#ports;
    for await (const ids of membersOf(store, batch)) {
      const deliveries = ids.map((request) => ({ request, answer, settlement }));
      await deliver(store, name, deliveries);
    }
    await closeBatch(store, name, batch);
  }
}

export function nextGapMs(gapMs: number, unwanted: boolean): number {
  return Math.min(gapMs * 1.5, unwanted ? LONGEST_POLL_IF_UNWANTED_MS : LONGEST_POLL_MS);
}

function settlementOf(answer: Answer, { name }: BacklogRecord, { tools }: Agent): Settlement | undefined {
  if (answer.kind !== 'reply') return FREE;
  const { costUsd, usage, stopReason } = answer.reply;
  if (costUsd === null) return undefined;
  // Batched rows move in step, so thousands of short tool calls would shrink the size just before the long answers.
  const typical = stopReason !== 'max_tokens' && tools.length === 0;
  return {
    spentUsd: costUsd,
    reply: typical ? { group: backlogCap(name).key, tokens: usage.output_tokens } : undefined,
  };
}
