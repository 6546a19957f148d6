import { loadPino } from './libraries.cjs';

/** The part of a pino logger that Stepherd uses. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** JSON lines on standard error, which leaves standard output to the program. */
export function defaultLogger(): Logger {
  const { pino } = loadPino();
  return pino({ name: 'stepherd', level: process.env.STEPHERD_LOG_LEVEL || 'info' }, process.stderr);
}

const SECRET_NAME =
  /pass(word|wd|phrase)|secret|token|credential|authorization|cookie|(api|access|private).?key|card.?n|cv[vc]|ssn|iban/i;
const SECRET_TEXT = [
  /\b(?:[spr]k|whsec|gh[opsu]|xox[abps])[-_][\w-]{8,}/g,
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{8,}/g,
  /(?<=:\/\/[^\s/:@]{0,64}:)[^\s/@]+(?=@)/g,
  /(?<=(?:password|secret|token|api.?key)["']?\s?[=:]\s?["']?)[^\s"'&,]+/gi,
];
const MOST_CHARS = 2000;
const MOST_ITEMS = 20;

/** A short copy of a JSON value for a log line, less what is named or shaped like a secret. */
export function redact(value: unknown): unknown {
  if (typeof value === 'string') {
    const short = value.length > MOST_CHARS ? `${value.slice(0, MOST_CHARS)}…` : value;
    return SECRET_TEXT.reduce((text, secret) => text.replace(secret, '[redacted]'), short);
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.slice(0, MOST_ITEMS).map(redact);
  const fields = Object.entries(value).slice(0, MOST_ITEMS);
  return Object.fromEntries(
    fields.map(([name, inner]) => [name, SECRET_NAME.test(name) ? '[redacted]' : redact(inner)]),
  );
}
