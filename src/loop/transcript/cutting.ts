import { LIMITS } from '../../base/limits.ts';
import { type Block, type Content, plainText, textIn } from '../../run/content.ts';

/** The length to cut to so that all together fit `total`. Short ones leave their share to the long. */
export function fairShare(lengths: number[], total: number): number {
  let left = total;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

export const MARKER = '\n[Cut: the rest of this result is too long to show.]';
// Enough for the marker and its offset.
const MARKER_CHARS = 130;

/** Gives `content` itself if it fits. Text counts, wherever it is; images and PDFs have a limit of their own. */
export function cut(content: Content, mostChars: number, mostMediaChars: number = LIMITS.storedResultBytes): Content {
  if (typeof content === 'string') return content.length <= mostChars ? content : cutText(content, mostChars, 0);
  const blocks: Block[] = [];
  let mediaLeft = mostMediaChars;
  let shown = 0;
  for (const block of content) {
    const text = textIn(block);
    if (!text) mediaLeft -= (block.source as { data?: string } | undefined)?.data?.length ?? 0;
    if (shown + text.length > mostChars)
      return [...blocks, { type: 'text', text: cutText(text, mostChars - shown, shown) }];
    if (mediaLeft < 0)
      return [...blocks, { type: 'text', text: plainText(content).length > shown ? cutText('', 0, shown) : MARKER }];
    shown += text.length;
    blocks.push(block);
  }
  return content;
}

function cutText(text: string, mostChars: number, before: number): string {
  let end = Math.max(mostChars - MARKER_CHARS, 0);
  if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end -= 1;
  return `${text.slice(0, end)}${MARKER.slice(0, -1)} Call read_result with this call's id and offset ${before + end}.]`;
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}
