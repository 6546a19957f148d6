import { type Response, Router, urlencoded } from 'express';
import { z } from 'zod';
import type { Logger } from '../../base/log.ts';
import { signInPage, signOutPage } from '../pages/plain.ts';
import { clearCookie, setCookie } from './cookie.ts';
import { refuseOtherSites } from './guard.ts';
import type { Keyring, Role } from './tokens.ts';

const LINK_LIFE_MS = 60 * 60_000;

// Browsers read "//host" and "/\host" as another site, and skip tabs and newlines to do so.
const OWN_PATH = /^\/(?![/\\])[!-~]*$/;

const next = z.string().regex(OWN_PATH).catch('/');
const querySchema = z.object({ next, pass: z.string().optional().catch('') });
const formSchema = z.object({ next, token: z.string().trim().catch('') });

/** Trades a token, or a link, for a cookie. */
export function signInRoutes(keyring: Keyring, logger: Logger): Router {
  function admit(response: Response, role: Role | undefined, next: string, refusal: string): void {
    // The other tokens belong to programs, and open no page.
    if (role === 'operator' || role === 'approver') {
      setCookie(response, keyring, role);
      response.redirect(303, next);
    } else {
      logger.warn({ from: response.req.ip }, 'Refused a sign-in');
      response.status(401).set('WWW-Authenticate', 'Bearer').send(signInPage(next, refusal));
    }
  }

  return Router()
    .get('/sign-in', (request, response) => {
      const { next, pass } = querySchema.parse(request.query);
      if (pass === undefined) response.send(signInPage(next));
      else admit(response, keyring.roleOfPass(pass, 'link'), next, 'That link has expired, or is for another server.');
    })
    .post('/sign-in', refuseOtherSites, urlencoded({ limit: '16kb' }), (request, response) => {
      const { next, token } = formSchema.parse(request.body ?? {});
      admit(response, keyring.roleOfToken(token), next, 'That is not the operator token.');
    });
}

/** Goes behind the guard, which refuses other sites' forms. */
export function signOutRoutes(): Router {
  return Router()
    .get('/sign-out', (_request, response) => response.send(signOutPage()))
    .post('/sign-out', (_request, response) => {
      clearCookie(response);
      response.redirect(303, '/sign-in');
    });
}

export function signInLink(keyring: Keyring, role: Role): string {
  return `/sign-in?pass=${keyring.issuePass(role, 'link', LINK_LIFE_MS)}`;
}
