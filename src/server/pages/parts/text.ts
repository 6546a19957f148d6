import { html } from 'hono/html';
import { number } from '../../../base/figures.ts';

export type Markup = ReturnType<typeof html>;

// Whatever draws nothing, passes for a space or reorders its neighbours. U+2800 is a blank that counts as a symbol.
const UNSEEN = /((?:(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const UNSEEN_IN_A_LINE = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;

const EXCERPT_CHARS = 2000;
const LINE_CHARS = 60;

/** An id or a name, which cannot disturb the text around it. */
export function name(text: string): Markup {
  return html`<bdi>${reveal(text, UNSEEN_IN_A_LINE)}</bdi>`;
}

/** A message, cut short if it is long. */
export function brief(text: string, chars = 600): Markup {
  return html`<bdi>${reveal(text.slice(0, chars).toWellFormed())}${text.length > chars && '…'}</bdi>`;
}

/** All of a value, with its characters in the order in which they are stored: what a person decides on. */
export function exact(value: unknown): Markup {
  return html`<pre class="exact">${reveal(JSON.stringify(value, null, 2))}</pre>`;
}

/** The start of any value, and a link to the rest. */
export function excerpt(value: unknown, wholePath: string, style: 'code' | 'prose' = 'code'): Markup {
  const text = typeof value === 'string' ? value : layOut(value);
  const rest = text.length - EXCERPT_CHARS;
  const start = reveal(text.slice(0, EXCERPT_CHARS).toWellFormed());
  return html`<pre class="${typeof value === 'string' ? style : 'code'}">${start}</pre>${
    rest > 0 && html`<a class="more" href="${wholePath}">${number(rest)} more characters</a>`
  }`;
}

/** Indented, unless it fits on a line or is too long to show whole anyway. */
function layOut(value: unknown): string {
  const compact = JSON.stringify(value);
  return compact.length <= LINE_CHARS || compact.length > EXCERPT_CHARS ? compact : JSON.stringify(value, null, 2);
}

/** Names each character that a reader could not see. */
function reveal(text: string, unseen = UNSEEN): (string | Markup)[] {
  return text
    .split(unseen)
    .map((piece, index) => (index % 2 === 0 ? piece : html`<mark>${[...piece].map(codePoint).join(' ')}</mark>`));
}

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
}
