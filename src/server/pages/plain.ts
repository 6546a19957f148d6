/** The pages that need no token, no assets and no Redis. */
import { html, raw } from 'hono/html';
import type { Markup } from './parts/text.ts';
import { STYLE } from './style.ts';

export function signInPage(next: string, refusal?: string): string {
  return page(
    'Sign in',
    html`<form method="post" action="/sign-in">
      <input type="hidden" name="next" value="${next}">
      <label for="token">Operator token</label>
      <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
      ${refusal && html`<p role="alert">${refusal}</p>`}
      <button>Sign in</button>
    </form>
    <p>It is the value of <code>STEPHERD_OPERATOR_TOKEN</code> on the server.</p>`,
  );
}

export function signOutPage(): string {
  return page(
    'Sign out',
    html`<form method="post" action="/sign-out"><button>Sign out of this browser</button></form>
    <p><a href="/">Go back</a></p>`,
  );
}

export function problemPage(title: string, detail: string): string {
  return page(title, html`<p>${detail}</p><p><a href="/">Go to the start</a></p>`);
}

export function commonHead(title: string): Markup {
  return html`<meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="robots" content="noindex">
    <title>${title} · Stepherd</title>`;
}

function page(title: string, content: Markup): string {
  return String(html`<!doctype html>
<html lang="en">
  <head>
    ${commonHead(title)}
    <style>${raw(STYLE)}</style>
  </head>
  <body>
    <header>
      <svg viewBox="0 0 24 24" aria-hidden="true"><path d="M3 20h6v-6h6V8h6V3"/></svg>
      Stepherd
    </header>
    <main>
      <h1>${title}</h1>
      ${content}
    </main>
  </body>
</html>`);
}
