// A project can load two copies of this package, where `instanceof` would fail.
const BRAND = Symbol.for('stepherd.ToolError');

export interface ToolErrorOptions extends ErrorOptions {
  /** The same call may work a moment later, so it is tried up to three times first. Default: false. */
  retryable?: boolean;
  /** The fields of the input that are at fault. */
  fields?: string[];
}

/** Throw it from a tool to say that **nothing happened**, and why. The model reads the code and the message. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  readonly [BRAND] = true;
  readonly code: string;
  readonly retryable: boolean;
  readonly fields: string[];

  constructor(code: string, message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.code = code;
    this.retryable = options.retryable ?? false;
    this.fields = options.fields ?? [];
  }
}

export function isToolError(thrown: unknown): thrown is ToolError {
  return thrown instanceof Error && BRAND in thrown;
}
