/** Where Bedrock and Vertex differ from the Claude API, beyond what their clients smooth over. */

interface Said {
  message?: string;
  /** Google's name for the error. */
  status?: string;
}

interface PlatformFailure extends Error {
  status?: number;
  type?: string | null;
  headers?: Headers;
  /** The body: AWS's is flat, and Google's is a list when a stream was asked for. */
  error?: (Said & { error?: Said }) | { error?: Said }[];
}

// Inside a stream, an exception of Bedrock's has a name but no status.
const STATUS_OF_EXCEPTION: Record<string, number> = {
  validationexception: 400,
  accessdeniedexception: 403,
  throttlingexception: 429,
  servicequotaexceededexception: 429,
  modelerrorexception: 500,
  modelstreamerrorexception: 500,
};
const NO_CREDENTIALS = /^Failed to (acquire Google OAuth|resolve AWS) credentials|^No projectId was given/;
const NO_SUCH_MODEL = /model identifier is invalid|on-demand throughput isn.t supported|^Publisher Model/i;
const TOO_LONG = /^(Input|Prompt) is too long/;

/** Restates a platform's error as the Claude API would have put it. Any other comes back as it is. */
export function inApiTerms(thrown: unknown): unknown {
  const failure = thrown as PlatformFailure;
  if (failure.name === 'CredentialsProviderError' || NO_CREDENTIALS.test(failure.message)) {
    const cause = failure.cause instanceof Error ? ` ${failure.cause.message}` : '';
    return { name: 'CredentialsError', message: failure.message + cause };
  }

  const { headers, type } = failure;
  const body = Array.isArray(failure.error) ? failure.error[0] : failure.error;
  const exception = (headers?.get('x-amzn-errortype') ?? type)?.match(/^\w+Exception/)?.[0].toLowerCase();
  const said = String(body?.error?.message ?? (body as Said | undefined)?.message ?? failure.message);
  const restated = (status: number | undefined, message: string): unknown => ({
    status,
    message,
    headers,
    requestID: headers?.get('x-amzn-requestid') ?? headers?.get('request-id'),
  });

  if (TOO_LONG.test(said)) return restated(400, `prompt is too long: ${said}`);
  if (!exception && !body?.error?.status) return thrown;
  const status = STATUS_OF_EXCEPTION[exception ?? ''] ?? failure.status;
  if (status === 404 || (status === 400 && NO_SUCH_MODEL.test(said))) return restated(404, `model: ${said}`);
  // Billing is off, or a policy forbids the model: no run is at fault.
  return restated(body?.error?.status === 'FAILED_PRECONDITION' ? 403 : status, said);
}

/** Bedrock has no Message Batches, though its Mantle client has the methods. */
export function isBedrock(client: object): boolean {
  return (client as { _genAIProviderName?: string })._genAIProviderName === 'aws.bedrock';
}
