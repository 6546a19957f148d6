import { createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { check, StepherdError } from '../../base/errors.ts';

const FEWEST_CHARS = 16;
const HOW_TO_MAKE = 'make one with `openssl rand -hex 32`';

export const ROLES = ['producer', 'approver', 'operator', 'metrics'] as const;
export type Role = (typeof ROLES)[number];

/** One token a role. A role with none is closed. */
export type Tokens = Partial<Record<Role, string>>;

const tokenSchema = z
  .string()
  .min(FEWEST_CHARS, `use at least ${FEWEST_CHARS} characters: ${HOW_TO_MAKE}`)
  .regex(/^[!-~]*$/, 'use ASCII with no spaces, which is what a header can carry');

const tokensSchema = z.partialRecord(z.enum(ROLES), z.string().optional());

/** Signed into a pass, so that a link cannot be used as a cookie, nor a cookie as a link. */
export type Purpose = 'cookie' | 'link';

/** Tells whose a token or a pass is. A pass stands for a token until it expires, and does not reveal it. */
export class Keyring {
  readonly #tokens = new Map<Role, string>();

  constructor(tokens: Tokens) {
    const given = check(tokensSchema, tokens ?? {}, 'A token');
    for (const role of ROLES) {
      const token = given[role];
      if (token === undefined) continue;
      check(z.object({ [role]: tokenSchema }), given, tokenVariable(role));
      const twin = this.roleOfToken(token);
      if (twin) {
        const message = `The ${twin} and ${role} tokens are the same, but each role needs its own: ${HOW_TO_MAKE}.`;
        throw new StepherdError('invalid', message, { fields: [twin, role] });
      }
      this.#tokens.set(role, token);
    }
    if (this.#tokens.size === 0) {
      const variables = ROLES.map(tokenVariable).join(', ');
      const message = `Nothing is served without a token. Set at least one of ${variables}: ${HOW_TO_MAKE}.`;
      throw new StepherdError('invalid', message);
    }
  }

  has(role: Role): boolean {
    return this.#tokens.has(role);
  }

  roleOfToken(given: string): Role | undefined {
    return [...this.#tokens].find(([, token]) => isSame(given, token))?.[0];
  }

  /** A pass is signed with its role's token: every server with that token accepts it, and a new token revokes it. */
  issuePass(role: Role, purpose: Purpose, forMs: number): string {
    return this.#sign(role, purpose, Date.now() + forMs);
  }

  roleOfPass(pass: string, purpose: Purpose): Role | undefined {
    const expiresAt = Number.parseInt(pass, 10);
    if (!(expiresAt > Date.now())) return undefined;
    return [...this.#tokens.keys()].find((role) => isSame(pass, this.#sign(role, purpose, expiresAt)));
  }

  #sign(role: Role, purpose: Purpose, expiresAt: number): string {
    const signature = createHmac('sha256', this.#tokens.get(role) as string);
    return `${expiresAt}.${signature.update(`stepherd ${purpose} ${role} ${expiresAt}`).digest('base64url')}`;
  }
}

/** The setting that holds a role's token. */
export function tokenVariable(role: Role): string {
  return `STEPHERD_${role.toUpperCase()}_TOKEN`;
}

/** 256 random bits. */
export function makeToken(): string {
  return randomBytes(32).toString('hex');
}

/** Compares digests, so that the time taken tells neither the secret's characters nor its length. */
function isSame(given: string, secret: string): boolean {
  const digest = (text: string): Buffer => hash('sha256', text, 'buffer');
  return timingSafeEqual(digest(given), digest(secret));
}
