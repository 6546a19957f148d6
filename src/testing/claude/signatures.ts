import { Rejection } from './api-error.ts';
import { type Block, digest, randomId } from './blocks.ts';
import type { Model } from './models.ts';
import { blocksIn, type Prompt } from './prompt.ts';
import type { Sent } from './sent.ts';

/** What a signature vouches for. It is carried in the signature, so it outlives the fake that made it. */
interface Claims {
  id: string;
  model: string;
  head: string;
  history: string;
  /** The thinking block before this one, which shows when one is left out of the middle. */
  previous: string;
  text: string;
}

/** Signs each thinking block of a reply that has no signature. */
export function signThinking(content: Block[], prompt: Prompt, model: Model): Block[] {
  let previous = linkTo(blocksIn(prompt.parts).findLast(({ type }) => type === 'thinking'));
  return content.map((block) => {
    if (block.type !== 'thinking') return block;
    const { thinking = '' } = block;
    const { head, history } = prompt;
    const claims = { id: randomId('sig'), model: model.id, head, history, previous, text: digest(thinking) };
    const signed = { ...block, thinking, signature: block.signature ?? seal(claims) };
    previous = linkTo(signed);
    return signed;
  });
}

export function checkThinking(prompt: Prompt, model: Model, sent: Sent): void {
  let previous: string | undefined;
  for (const { parts } of prompt.sides) {
    // A continued `pause_turn` makes one side of several replies, so a reply may have begun at any of its blocks.
    const starts = new Set<string>();
    let earlierInSide = false;
    for (const { block, path, before } of parts) {
      starts.add(before);
      if (block.type === 'redacted_thinking' && !sent.signatures.has(block.data ?? '')) {
        throw new Rejection(`${path}: Invalid \`data\` in \`redacted_thinking\` block`);
      }
      if (block.type !== 'thinking') continue;

      const claims = unseal(block.signature ?? '');
      if (!claims && !sent.signatures.has(block.signature ?? '')) throw invalidSignature(path);
      // The API drops another model's thinking without an error.
      if (claims?.model === model.id) {
        const follows = previous === undefined || previous === claims.previous;
        if (claims.text !== digest(block.thinking ?? '') || (earlierInSide && !follows)) throw modified(path);
        if (model.bindsThinking && !(follows && claims.head === prompt.head && starts.has(claims.history))) {
          throw invalidSignature(path, '. The block is bound to a different conversation.');
        }
      }
      previous = linkTo(block);
      earlierInSide = true;
    }
  }
}

const linkTo = (block: Block | undefined): string => block?.signature?.slice(0, 22) ?? '';

function seal(claims: Claims): string {
  const payload = Buffer.from(JSON.stringify(claims)).toString('base64');
  return digest(payload) + payload;
}

function unseal(signature: string): Claims | undefined {
  const payload = signature.slice(22);
  return signature === digest(payload) + payload ? JSON.parse(Buffer.from(payload, 'base64').toString()) : undefined;
}

const invalidSignature = (path: string, why = ''): Rejection =>
  new Rejection(`${path}: Invalid \`signature\` in \`thinking\` block${why}`);

const modified = (path: string): Rejection =>
  new Rejection(`${path}: \`thinking\` blocks cannot be modified. They must remain as they were in the response.`);
