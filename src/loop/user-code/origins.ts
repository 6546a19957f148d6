/** Knows whose code set a promise or a callback going. Like the promises themselves, this belongs to the process. */
import { AsyncLocalStorage } from 'node:async_hooks';

/** An origin holds only names, because any promise or timer that the code leaves behind keeps it in memory. */
export interface Origin {
  namespace: string;
  run: string;
  agent: string;
  tool?: string;
  call?: string;
  hook?: string;
}

export const origins = new AsyncLocalStorage<Origin | undefined>();
