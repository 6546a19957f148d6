import type { CookieOptions, Request, Response } from 'express';
import { parse } from 'hono/utils/cookie';
import type { Keyring, Role } from './tokens.ts';

const NAME = 'stepherd';
const LIFE_MS = 12 * 60 * 60_000;

export function setCookie(response: Response, keyring: Keyring, role: Role): void {
  const pass = keyring.issuePass(role, 'cookie', LIFE_MS);
  response.cookie(NAME, pass, { ...attributesFor(response.req), maxAge: LIFE_MS });
}

export function clearCookie(response: Response): void {
  response.clearCookie(NAME, attributesFor(response.req));
}

export function roleOfCookie(request: Request, keyring: Keyring): Role | undefined {
  return keyring.roleOfPass(parse(request.get('Cookie') ?? '', NAME)[NAME] ?? '', 'cookie');
}

function attributesFor(request: Request): CookieOptions {
  // HTTPS ends at a proxy. Its header needs no trust: forging it only makes the forger's own cookie stricter.
  const secure = /^https\b/i.test(request.get('X-Forwarded-Proto') ?? request.get('Origin') ?? '');
  // Under `strict`, a link from a chat or an alert would open signed out.
  return { httpOnly: true, sameSite: 'lax', secure };
}
