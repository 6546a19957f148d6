/** Knows whose code set a promise or a callback going. Like the promises themselves, this belongs to the process. */
import { AsyncLocalStorage } from 'node:async_hooks';

/** It holds only names, because what the code leaves behind keeps it alive. */
export interface Origin {
  namespace: string;
  run: string;
  agent: string;
  tool?: string;
  call?: string;
  hook?: string;
}

export const origins = new AsyncLocalStorage<Origin | undefined>();
