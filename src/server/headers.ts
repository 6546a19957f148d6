import type { RequestHandler } from 'express';
import helmet from 'helmet';
import { STYLE_SOURCE } from './pages/style.ts';

const SELF = "'self'";
const NONE = "'none'";

/** Our own answers may load nothing but their one style sheet, and are never cached. */
export const strictHeaders: RequestHandler[] = [
  headersAllowing({ styleSrc: [STYLE_SOURCE] }),
  (_request, response, next) => {
    response.set('Cache-Control', 'no-store');
    next();
  },
];

/** Bull Board needs a base address and inline styles, but no inline script and nothing from another host. */
export const boardHeaders: RequestHandler = headersAllowing({
  baseUri: [SELF],
  connectSrc: [SELF],
  fontSrc: [SELF],
  imgSrc: [SELF, 'data:'],
  scriptSrc: [SELF],
  styleSrc: [SELF, "'unsafe-inline'"],
});

function headersAllowing(sources: Record<string, string[]>): RequestHandler {
  return helmet({
    contentSecurityPolicy: {
      useDefaults: false,
      directives: { defaultSrc: [NONE], baseUri: [NONE], formAction: [SELF], frameAncestors: [NONE], ...sources },
    },
    // Under helmet's `no-referrer`, a browser sends our own forms with `Origin: null`.
    referrerPolicy: { policy: 'same-origin' },
    // HSTS binds the whole host for a year, so it is left to the proxy that ends TLS.
    strictTransportSecurity: false,
    xFrameOptions: { action: 'deny' },
  });
}
