import type { Request } from 'express';
import { html } from 'hono/html';
import { number } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import type { Role } from '../access/tokens.ts';
import { ASSETS } from './assets/assets.ts';
import { outcomeNotice } from './outcomes.ts';
import { DECISION_KINDS } from './parts/decision.ts';
import { sum } from './parts/figures.ts';
import type { Markup } from './parts/text.ts';
import { commonHead } from './plain.ts';

export interface Content {
  title: string;
  body: Markup;
  /** The browser asks again this often, and swaps the parts that changed: see `assets/script.ts`. */
  refreshMs?: number;
  /** Comes back as `?seen=` with each refresh, so that the view can answer `unchanged`. */
  version?: string;
}

export type View = (
  fleet: Fleet,
  request: Request,
  role: Role,
) => Promise<Content | { redirect: string } | 'unchanged'>;

const IGNORED =
  'That click did nothing: the button had only just got there. Check what it is for, and click once it lights up.';

/** What every page has around its content. */
export async function renderPage(fleet: Fleet, request: Request, role: Role, content: Content): Promise<string> {
  const { namespace, agents, deadLetters } = await fleet.status();
  const waiting = sum(agents, (agent) => sum(DECISION_KINDS, ({ reason }) => agent.waiting[reason] ?? 0));
  const section = `/${request.path.split('/')[1]}`;
  const tab = (path: string, label: string, count = 0): Markup =>
    html`<a href="${path}" aria-current="${path === section ? 'page' : 'false'}">${label}${
      count > 0 && html` <span class="count">${number(count)}</span>`
    }</a>`;
  const inbox = tab('/inbox', 'Inbox', waiting);
  const tabs = [
    tab('/', 'Overview'),
    tab('/runs', 'Runs'),
    tab('/backlogs', 'Backlogs'),
    inbox,
    tab('/dead-letters', 'Dead letters', deadLetters),
    tab('/board', 'Board'),
  ];

  return String(html`<!doctype html>
<html lang="en">
  <head>
    ${commonHead(content.title)}
    <link rel="icon" href="${ASSETS.icon.path}">
    <link rel="stylesheet" href="${ASSETS.style.path}">
    <script type="module" src="${ASSETS.script.path}"></script>
  </head>
  <body data-refresh-ms="${content.refreshMs}" data-version="${content.version}">
    <header id="top">
      <a class="brand" href="/"><img src="${ASSETS.icon.path}" alt="">Stepherd</a>
      <nav>${role === 'operator' ? tabs : inbox}</nav>
      <p class="quiet"><code title="Namespace">${namespace}</code> <a href="/sign-out">Sign out</a></p>
    </header>
    <main id="main" data-parts>
      ${outcomeNotice(request.query)}
      ${content.body}
    </main>
    <p id="ignored" class="notice failed" role="alert" data-moved="${IGNORED}">${IGNORED}</p>
    <p id="stale" class="notice waiting" role="alert" hidden>This page is not up to date. Trying again…</p>
  </body>
</html>`);
}
