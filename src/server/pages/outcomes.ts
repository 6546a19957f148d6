/** What the page after a form says. The address carries only a key, so that a link cannot put words on a page. */
import type { Request } from 'express';
import { html } from 'hono/html';
import { plural } from '../../base/figures.ts';
import type { Markup } from './parts/text.ts';

const DONE = {
  approve: 'The call is approved.',
  deny: 'The call is denied.',
  happened: 'The call is recorded as done.',
  'not-happened': 'The call will run again.',
  cancel: 'No further call of this run will start.',
  send: 'The message is sent.',
  redrive: 'The run is redriven.',
  'backlog-pause': 'The backlog is paused. Calls in flight still end.',
  'backlog-resume': 'The backlog goes on.',
  'backlog-cancel': 'The backlog is cancelled.',
  'backlog-remove': 'The backlog is removed.',
};

export const REFUSED = {
  decision:
    'Your answer was not recorded: since the page was drawn, that call was decided, tried again or cancelled. ' +
    'Anything shown below is a new question.',
  redrive: 'The run was not redriven again: it had already moved on from the failure that the page showed.',
  send: 'The message was not sent: that form had already sent another, or the run takes no more. Check the timeline.',
  backlog:
    'Nothing was changed: the backlog has gained rows or been replaced since the page was drawn. Check it again.',
};

export type Outcome = { done: keyof typeof DONE } | { refused: keyof typeof REFUSED } | { redriven: number };

export function outcomeNotice({ done, refused, redriven }: Request['query']): Markup | false {
  const refusal = lookUp(REFUSED, refused);
  if (refusal) return html`<p id="done" class="notice failed" role="alert">${refusal}</p>`;
  if (redriven === '0') {
    return html`<p id="done" class="notice waiting" role="alert">Nothing was redriven: what the page showed has already been redriven or removed, or cannot be redriven as it is.</p>`;
  }
  const news = /^\d+$/.test(String(redriven))
    ? `Redrove ${plural(Number(redriven), 'dead letter')}.`
    : lookUp(DONE, done);
  return news !== undefined && html`<p id="done" class="notice completed" role="status">${news}</p>`;
}

function lookUp(texts: Record<string, string>, wanted: unknown): string | undefined {
  return Object.entries(texts).find(([key]) => key === wanted)?.[1];
}
