import { isUtf8 } from 'node:buffer';
import type { Request } from 'express';

/** Node reads a header as Latin-1, but most clients send UTF-8. */
export function idempotencyKey(request: Request): string | undefined {
  const key = request.get('Idempotency-Key');
  const bytes = Buffer.from(key ?? '', 'latin1');
  return key && isUtf8(bytes) ? bytes.toString() : key;
}
