/**
 * Noise is what differs between two results although nothing has changed: a fresh id, or the time. A result may be
 * prose, JSON or JSON within JSON, so noise is known by its shape, or by the label that stands before it.
 */
const anyOf = (...patterns: string[]): string => `(?:${patterns.join('|')})`;
const { raw } = String;

const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}';
const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?';
const DATE = anyOf(raw`\d{1,4}[-/.]\d\d?[-/.]\d{1,4}`, raw`${WEEKDAY}(?:\d\d? ${MONTH}|${MONTH} \d\d?,?) \d{4}`);
const CLOCK = raw`\d\d?:\d\d(?::\d\d(?:\.\d{1,9}|,\d{3})?)?(?:\s?[ap]m\b)?`;

const SHAPE = anyOf(
  // A date with no time of day is left out: one that changes from call to call is an answer.
  raw`(?:${DATE}(?:t|,? | at ))?${CLOCK}`,
  raw`\d{8}t\d{6}`,
  raw`\d{1,9}(?:\.\d+)? ?ms\b`,
  // A UUID, bare hexadecimal, a ULID, and ids with a prefix. Digits alone are a number, and letters alone a word.
  raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`,
  raw`(?=\d*[a-f])[\da-f]{16,64}\b`,
  raw`0(?=\d*[a-z])[\da-z]{25}\b`,
  raw`[a-z]{1,8}[_-](?=\d*[a-z])(?=[a-z]*\d)[\da-z]{10,64}\b`,
  raw`req[_-]\w+`,
);

/** The quotes, colon or space between a label and its value. */
const THEN = raw`[\\"'\s:=#]{1,8}`;
const EPOCH = raw`[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b`;

const LABELLED = anyOf(
  raw`(?:(?:request|req|trace|span|correlation)[ _-]?id|nonce|traceparent)${THEN}[\w+/=.-]+`,
  raw`(?:took|elapsed|latency|duration|uptime|response_?time)\w{0,8}${THEN}\d[\d.]*`,
  raw`(?:time\w{0,8}|date|created|updated|expires|now|ts|at)${THEN}${EPOCH}`,
  // An id that counts up, such as 17 or INV-0017, shows that something has moved on.
  raw`id${THEN}(?![a-z_-]*[\d-]*(?![\w-]))[\w-]{8,}`,
);

/** Whatever follows one of these labels says how far the work has come, even if it looks like an id or a time. */
const PROGRESS = anyOf(
  'cursor|continuation|offset|marker|watermark|page|next|progress|position|remaining|balance|amount',
  raw`sha\d{0,3}|hash|commit|version`,
);
const KEPT = raw`${PROGRESS}(?:[_-]?(?:token|cursor|link|url|id|ms))?${THEN}(?:${SHAPE}|[^\s"',&\\]+)`;

// A value begins a word, or follows an escape such as `\n`. A label may end a longer one, as in `createdAt`.
const NOISE = new RegExp(raw`(${KEPT})|${LABELLED}|(?:(?<![a-z\d])|(?<=\\[nrt]))(?:${SHAPE}|(${EPOCH}))`, 'gi');

const DAY_SECONDS = 24 * 3600;

/** The text with a mask in place of each fresh id and time. Counters, amounts, progress and cursors stay. */
export function withoutNoise(text: string): string {
  return text.replace(NOISE, (found, kept?: string, number?: string) =>
    kept || (number && !isAboutNow(number)) ? found : '~',
  );
}

/** A long number with no label may be anything, unless it is the present in seconds, milliseconds or less. */
function isAboutNow(digits: string): boolean {
  return Math.abs(Number(digits.slice(0, 10)) - Date.now() / 1000) < DAY_SECONDS;
}
