import { LRUCache } from 'lru-cache';
import { stringify } from 'safe-stable-stringify';
import { Rejection } from './api-error.ts';
import { blocksOf, isCall, isResult, isThinking } from './blocks.ts';
import type { Model } from './models.ts';
import { blocksIn, type Part, type Prompt } from './prompt.ts';
import type { PromptBody } from './request.ts';

const LOOK_BACK = 20;
const MOST_MARKERS = 4;

export interface InputUsage {
  input_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  cache_creation: { ephemeral_5m_input_tokens: number; ephemeral_1h_input_tokens: number };
}

interface Marker {
  part: Part;
  ttl: '5m' | '1h';
}

export class PromptCache {
  readonly #entries = new LRUCache<string, { expiresAt: number; ttlMs: number }>({
    maxSize: 1_000_000,
    sizeCalculation: () => 1,
  });
  readonly #ttlMs: Record<Marker['ttl'], number>;

  constructor(shortTtlMs = 300_000) {
    this.#ttlMs = { '5m': shortTtlMs, '1h': shortTtlMs * 12 };
  }

  /** Prices a request as it arrives. Call `write` when its response begins: only then can others read its entries. */
  lookUp(body: PromptBody, prompt: Prompt, model: Model, reads = true): { usage: InputUsage; write: () => void } {
    const startedAt = Date.now();
    const keyOf = cacheKeys(body, prompt, model);
    const markers = findMarkers(body, prompt).filter(({ part }) => part.tokensThrough >= model.leastCachedTokens);
    const hit = markers
      .flatMap(({ part }) => lookBack(prompt.parts, part))
      .sort((a, b) => b.tokensThrough - a.tokensThrough)
      .find((part) => reads && (this.#entries.get(keyOf(part))?.expiresAt ?? 0) > startedAt);

    const read = hit?.tokensThrough ?? 0;
    const longEnd = Math.max(read, markers.findLast(({ ttl }) => ttl === '1h')?.part.tokensThrough ?? 0);
    const end = Math.max(read, markers.at(-1)?.part.tokensThrough ?? 0);
    return {
      usage: {
        input_tokens: prompt.tokens - end,
        cache_creation_input_tokens: end - read,
        cache_read_input_tokens: read,
        cache_creation: { ephemeral_5m_input_tokens: end - longEnd, ephemeral_1h_input_tokens: longEnd - read },
      },
      write: () => {
        if (hit) this.#keep(keyOf(hit), startedAt, this.#entries.get(keyOf(hit))?.ttlMs ?? 0);
        for (const { part, ttl } of markers) this.#keep(keyOf(part), startedAt, this.#ttlMs[ttl]);
      },
    };
  }

  #keep(key: string, startedAt: number, ttlMs: number): void {
    const expiresAt = startedAt + ttlMs;
    if (expiresAt > (this.#entries.get(key)?.expiresAt ?? 0)) this.#entries.set(key, { expiresAt, ttlMs });
  }
}

export function checkMarkers(body: PromptBody, prompt: Prompt): void {
  const markers = findMarkers(body, prompt);
  if (markers.length > MOST_MARKERS) {
    throw new Rejection(`A maximum of 4 blocks with cache_control may be provided. Found ${markers.length}.`);
  }
  const late = markers.find(({ ttl }, i) => ttl === '1h' && markers[i - 1]?.ttl === '5m');
  if (late) {
    throw new Rejection(`${late.part.path}.cache_control.ttl: a ttl='1h' block must not come after a ttl='5m' block`);
  }
}

function findMarkers(body: PromptBody, { parts }: Prompt): Marker[] {
  const markers = parts.flatMap((part) =>
    part.block.cache_control ? [{ part, ttl: part.block.cache_control.ttl ?? '5m' }] : [],
  );
  const last = parts.findLast(({ block }) => !isThinking(block));
  if (body.cache_control && last) markers.push({ part: last, ttl: body.cache_control.ttl ?? '5m' });
  return markers;
}

/** A key holds the prefix and the settings whose change loses that section of it. */
function cacheKeys(body: PromptBody, prompt: Prompt, model: Model): (part: Part) => string {
  const { speed, thinking, output_config, tool_choice = { type: 'auto' } } = body;
  const images = blocksIn(prompt.parts).some((block) =>
    [block, ...(isResult(block) ? blocksOf(block.content) : [])].some(({ type }) => type === 'image'),
  );
  const system = speed ?? 'standard';
  const messages = stringify([system, prompt.head, tool_choice, thinking, output_config, images]);
  const settings = { tools: '', system, user: messages, assistant: messages };
  return (part) => `${model.id} ${settings[part.section]} ${part.through} ${part.tokensThrough}`;
}

/** The parts at which a marker looks for an entry. Neighbouring calls are one position, and so are results. */
function lookBack(parts: Part[], marked: Part): Part[] {
  const reached: Part[] = [];
  let positions = 0;
  for (const part of parts.slice(0, parts.lastIndexOf(marked) + 1).reverse()) {
    const { block } = part;
    const joins = (isCall(block) || isResult(block)) && reached.at(-1)?.block.type === block.type;
    if (!joins && ++positions > LOOK_BACK) break;
    if (!isThinking(block)) reached.push(part);
  }
  return reached;
}
