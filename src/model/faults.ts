import type { ModelFault } from '../loop/model.ts';

/** The fields of the SDK's errors. A user's client may come from another copy of the SDK, so classes are no guide. */
interface ApiFailure extends Error {
  status?: number;
  type?: string | null;
  headers?: Headers;
  requestID?: string | null;
  error?: { error?: { message?: string; details?: { error_code?: string } | null }; request_id?: string };
}

// An error event inside a stream has a type but no status.
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
};
const ACCOUNT_CODES = /^(organization_on_hold|cmek_.*|inference_geo_required|(enforced|contract)_spend_limit_reached)$/;
const ACCOUNT_MESSAGES = /^You have reached your specified|credit balance is too low|must have data retention enabled/;
const UNSTATED_WAIT_MS = 5000;

/** Says whose fault a failed request is: the moment's, this run's, or the account's. */
export function classifyFault(thrown: unknown, model: string): ModelFault {
  const failure = thrown as ApiFailure;
  const status = failure.status ?? STATUS_OF_TYPE[failure.type ?? ''];
  // The SDK's own message opens with the status.
  const said = String(failure.error?.error?.message ?? String(failure.message).replace(/^\d{3} /, '')).slice(0, 2000);
  const requestId = failure.requestID ?? failure.error?.request_id;
  const message = `${failure.status ? `${failure.status}: ` : ''}${said}${requestId ? ` (request ${requestId})` : ''}`;

  const unknownModel = status === 404 && said.startsWith('model:');
  const account =
    unknownModel ||
    status === 401 ||
    status === 402 ||
    status === 403 ||
    failure.name === 'CredentialsError' ||
    ACCOUNT_CODES.test(failure.error?.error?.details?.error_code ?? '') ||
    (status === 400 && ACCOUNT_MESSAGES.test(said));
  const ofModel = unknownModel || status === 403 || said.includes('data retention');
  if (account) return { kind: 'account_fault', model, ofModel, message };
  if (status === 429) return { kind: 'rate_limited', model, forMs: statedWaitMs(failure.headers), message };

  const advice = failure.headers?.get('x-should-retry');
  const transient = advice
    ? advice === 'true'
    : status === undefined || status >= 500 || status === 408 || status === 409;
  if (transient) return { kind: 'transient', message };
  return {
    kind: 'rejected',
    reason: said.includes('prompt is too long') ? 'context_window' : 'request_rejected',
    message,
    window: Number(/tokens > (\d+) maximum/.exec(said)?.[1]) || undefined,
  };
}

function statedWaitMs(headers?: Headers): number {
  const stated = headers?.get('retry-after');
  if (!stated) return UNSTATED_WAIT_MS;
  const ms = Number.isNaN(Number(stated)) ? Date.parse(stated) - Date.now() : Number(stated) * 1000;
  return Number.isFinite(ms) ? Math.max(Math.ceil(ms), 100) : UNSTATED_WAIT_MS;
}
