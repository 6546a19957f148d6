import { html } from 'hono/html';
import type { Markup } from './text.ts';

interface ControlOptions {
  style?: 'primary' | 'danger';
  /** Where it posts, if not where its form does. */
  action?: string;
  /** It keeps its place though it does not apply now, so that no neighbour takes that place. */
  disabled?: boolean;
}

/**
 * A button that changes something. Every such button is made here, so that none takes a click that was meant for
 * whatever stood in its place a moment before. The shield sees to that without scripts, and `assets/holds.ts` with them.
 */
export function control(label: string, { style, action, disabled }: ControlOptions = {}): Markup {
  return html`<span class="control"><button class="${style}" ${action && html`formaction="${action}"`} ${
    disabled && 'disabled'
  }>${label}</button>${!disabled && html`<span class="shield" tabindex="-1"></span>`}</span>`;
}

/** A form that opens on a click. While it is open, a live page leaves it as it was drawn. */
export function foldedForm(id: string, title: string, action: string, fields: Markup): Markup {
  return html`<details id="${id}" name="action"><summary class="button">${title}</summary>
    <form class="card fields" method="post" action="${action}">${fields}</form></details>`;
}
