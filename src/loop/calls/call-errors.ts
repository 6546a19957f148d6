import { constants } from 'node:os';
import { inspect } from 'node:util';
import { isToolError } from '../../agent/tool-error.ts';
import type { CallError } from '../../run/run.ts';
import type { Attempt } from '../user-code/attempt.ts';

const MOST_CHARS = 10_000;
const DNS_CODES = ['ENOTFOUND', 'EAI_AGAIN'];

export function callError(code: string, message: string, fields: string[] = []): CallError {
  return { code, message: shorten(message), retryable: false, fields: fields.slice(0, 100).map(shorten) };
}

export type Failure = Extract<Attempt<unknown>, { kind: 'threw' | 'timeout' }>;

/** An exception's own text can hold secrets, or instructions from whoever caused it, so the model never sees it. */
export function describeFailure(failure: Failure, subject = 'The tool'): CallError {
  if (failure.kind === 'timeout') {
    return { ...callError('timeout', `${subject} gave no answer in ${failure.afterMs} ms.`), retryable: true };
  }
  try {
    return describeThrown(failure.thrown, subject);
  } catch {
    return callError('tool_failed', `${subject} failed.`); // even looking at what was thrown threw
  }
}

function describeThrown(thrown: unknown, subject: string): CallError {
  if (isToolError(thrown)) {
    const error = callError(shorten(thrown.code), thrown.message, thrown.fields);
    return {
      ...error,
      retryable: thrown.retryable === true,
      detail: thrown.cause ? detailOf(thrown.cause) : undefined,
    };
  }
  const code = systemCode(thrown) ?? systemCode((thrown as Error | null)?.cause);
  return { ...callError('tool_failed', `${subject} failed${code ? ` (${code})` : ''}.`), detail: detailOf(thrown) };
}

function systemCode(thrown: unknown): string | undefined {
  const code = (thrown as NodeJS.ErrnoException | null)?.code;
  return typeof code === 'string' && (Object.hasOwn(constants.errno, code) || DNS_CODES.includes(code))
    ? code
    : undefined;
}

/** The text and stack, but not an error's other fields, where HTTP clients keep the request and its credentials. */
export function detailOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return shorten(inspect(thrown, { depth: 1 }));
  const cause = thrown.cause instanceof Error ? `\nCaused by: ${thrown.cause.stack}` : '';
  return shorten(`${thrown.stack ?? thrown.message}${cause}`);
}

function shorten(text: unknown): string {
  return String(text).slice(0, MOST_CHARS).toWellFormed();
}
