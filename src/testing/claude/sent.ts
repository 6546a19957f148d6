import { parseOr } from '../../base/json.ts';
import { type Block, blocksOf, isThinking } from './blocks.ts';
import { blocksIn, type Prompt } from './prompt.ts';

/** What the fake has sent that the rules would not otherwise accept back. */
export class Sent {
  readonly blockFields = new Map<string, Set<string>>();
  /** Signatures and redacted data that came from a script or a recording. */
  readonly signatures = new Set<string>();
  /** The histories that were answered with `pause_turn`. */
  readonly pausedAt = new Set<string>();
  /** Calls to a server tool that the request never declared, and so cannot have removed. */
  readonly undeclaredCalls = new Set<string>();

  noteReply(content: Block[], stopReason: unknown, prompt: Prompt): void {
    if (stopReason === 'pause_turn') this.pausedAt.add(prompt.history);
    for (const block of content) {
      const fields = this.blockFields.get(block.type) ?? [];
      this.blockFields.set(block.type, new Set([...fields, ...Object.keys(block)]));
      if (isThinking(block)) this.signatures.add(block.signature ?? block.data ?? '');
      if (block.type === 'server_tool_use' && !declaresTool(prompt, block.name)) {
        this.undeclaredCalls.add(block.id ?? '');
      }
    }
    this.signatures.delete('');
  }

  /** A raw body may be a recorded Message or stream, which the client will send back. */
  noteRaw(body: string, prompt: Prompt): void {
    for (const text of body.match(/(?<=^data:).*/gm) ?? [body]) {
      // A raw body is often malformed on purpose.
      const event = (parseOr(text, null) ?? {}) as Partial<Block> & { delta?: Partial<Block> };
      const { content, content_block, stop_reason, delta } = event;
      const blocks = blocksOf(content_block ? [content_block] : content).filter((block) => block?.type);
      this.noteReply(blocks, delta?.stop_reason ?? stop_reason, prompt);
      if (delta?.signature) this.signatures.add(delta.signature);
    }
  }
}

export function declaresTool({ parts }: Prompt, name: string | undefined): boolean {
  return blocksIn(parts.filter(({ section }) => section === 'tools')).some((tool) => tool.name === name);
}
