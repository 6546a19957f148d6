import { type RequestHandler, Router } from 'express';
import type { Fleet } from '../../client/fleet.ts';
import { allow, roleOf } from '../access/guard.ts';
import type { Keyring } from '../access/tokens.ts';
import { actionRoutes } from './actions.ts';
import { assetRoutes } from './assets/assets.ts';
import { renderPage, type View } from './layout.ts';
import { backlogsView, backlogView } from './views/backlogs.ts';
import { deadLettersView } from './views/dead-letters.ts';
import { inboxView } from './views/inbox.ts';
import { overviewView } from './views/overview.ts';
import { runView, sendEvent } from './views/run.ts';
import { runsView } from './views/runs.ts';

const OWN_FILES_ONLY = [
  ...['default-src', 'base-uri', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
  ...['form-action', 'connect-src', 'img-src', 'script-src', 'style-src'].map((directive) => `${directive} 'self'`),
].join(';');

/** The pages, of which an approver gets only the inbox. To add one, write a view, name it here, and give it a tab in `layout.ts`. */
export function pageRoutes(fleet: Fleet, keyring: Keyring): Router {
  const show =
    (view: View): RequestHandler =>
    async (request, response) => {
      const shown = await view(fleet, request, roleOf(response));
      if (shown === 'unchanged') response.sendStatus(204);
      else if ('redirect' in shown) response.redirect(303, shown.redirect);
      else {
        const page = await renderPage(fleet, request, roleOf(response), shown);
        // Set last, so that a problem's page keeps the policy that allows its own style.
        response.set('Content-Security-Policy', OWN_FILES_ONLY).send(page);
      }
    };

  const operator = allow(keyring, 'operator');
  const approver = allow(keyring, 'approver', 'operator');
  return Router()
    .get('/', approver, show(homeView))
    .get('/runs', operator, show(runsView))
    .get('/runs/:id', operator, show(runView))
    .get('/runs/:id/events/:event', operator, sendEvent(fleet))
    .get('/backlogs', operator, show(backlogsView))
    .get('/backlogs/:name', operator, show(backlogView))
    .get('/inbox', approver, show(inboxView))
    .get('/dead-letters', operator, show(deadLettersView))
    .use(actionRoutes(fleet, { operator, approver }), assetRoutes(approver));
}

const homeView: View = async (fleet, request, role) =>
  role === 'operator' ? overviewView(fleet, request, role) : { redirect: '/inbox' };
