import type { TurnOf } from './turns.ts';

/** A request that the real API would not accept. */
export class Rejection extends Error {
  readonly status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

const ERRORS: Record<number, [type: string, message: string]> = {
  401: ['authentication_error', 'invalid x-api-key'],
  402: ['billing_error', 'There is a problem with your billing details.'],
  403: ['permission_error', 'Your API key does not have permission to use this resource.'],
  404: ['not_found_error', 'Not found'],
  408: ['timeout_error', 'Request timed out'],
  413: ['request_too_large', 'Request exceeds the maximum size'],
  429: ['rate_limit_error', "This request would exceed your organization's rate limit."],
  504: ['timeout_error', 'Request timed out'],
  529: ['overloaded_error', 'Overloaded'],
};

export function errorBody(fault: TurnOf<'fail'>, requestId: string): object {
  const [type, message] =
    ERRORS[fault.status] ??
    (fault.status < 500 ? ['invalid_request_error', 'Invalid request'] : ['api_error', 'Internal server error']);
  const details = fault.errorCode === undefined ? undefined : { error_code: fault.errorCode };
  return {
    type: 'error',
    error: { type: fault.type ?? type, message: fault.message ?? message, details },
    request_id: requestId,
  };
}
