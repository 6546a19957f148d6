import type { Request, RequestHandler, Response } from 'express';
import { sendProblem, wantsPage } from '../problems.ts';
import { roleOfCookie } from './cookie.ts';
import type { Keyring, Role } from './tokens.ts';

/** Lets these roles through, by bearer token or by cookie. A browser with neither is sent to sign in. */
export function allow(keyring: Keyring, ...roles: Role[]): RequestHandler {
  return (request, response, next) => {
    const bearer = /^Bearer +(\S+)$/i.exec(request.get('Authorization') ?? '')?.[1];
    const role = bearer ? keyring.roleOfToken(bearer) : roleOfCookie(request, keyring);

    if (!role && !bearer && onlyReads(request) && wantsPage(request)) {
      return response.redirect(303, `/sign-in?${new URLSearchParams({ next: request.originalUrl })}`);
    }
    if (!role) {
      response.set('WWW-Authenticate', 'Bearer');
      return sendProblem(response, 401, 'Sign in, or send a valid token as "Authorization: Bearer <token>".');
    }
    if (!roles.includes(role)) return refuseRole(response, roles);
    response.locals.role = role;
    // A browser adds the cookie by itself, whichever page made the request.
    return bearer ? next() : refuseOtherSites(request, response, next);
  };
}

/** Narrows whom an earlier `allow` let through. */
export function only(...roles: Role[]): RequestHandler {
  return (_request, response, next) => (roles.includes(roleOf(response)) ? next() : refuseRole(response, roles));
}

function refuseRole(response: Response, roles: Role[]): void {
  sendProblem(response, 403, `This needs the ${roles.join(' or ')} token.`);
}

/** The role that `allow` let through. */
export function roleOf(response: Response): Role {
  return response.locals.role;
}

export const refuseOtherSites: RequestHandler = (request, response, next) => {
  if (onlyReads(request) || !isFromAnotherSite(request)) return next();
  sendProblem(response, 403, 'This request came from another site, so it was refused.');
};

export function onlyReads({ method }: Request): boolean {
  return method === 'GET' || method === 'HEAD';
}

/** Browsers send `Sec-Fetch-Site` to HTTPS and loopback only, and `Origin` everywhere. A program sends neither. */
function isFromAnotherSite(request: Request): boolean {
  const site = request.get('Sec-Fetch-Site');
  if (site) return site !== 'same-origin' && site !== 'none';
  const origin = request.get('Origin');
  return origin !== undefined && origin.replace(/^https?:\/\//, '') !== request.get('Host');
}
