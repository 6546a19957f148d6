/** Knows whose code set a promise or a callback going. Like the promises themselves, this belongs to the process. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { LightTracer } from './light-tracer.ts';

/** It holds only names, because what the code leaves behind keeps it alive. */
export interface Origin {
  namespace: string;
  run: string;
  agent: string;
  tool?: string;
  call?: string;
  hook?: string;
}

interface Tracer {
  /** Runs code so that whatever it sets going can be traced to `origin`. */
  run<Value>(origin: Origin | undefined, code: () => Value): Value;
  /** The origin of the code that is running, or of the promise whose rejection Node is reporting. */
  getStore(rejected?: Promise<unknown>): Origin | undefined;
}

// Before Node 24, AsyncLocalStorage slows every promise of the process, and a step by about 8%.
export const origins: Tracer =
  Number.parseInt(process.versions.node, 10) >= 24
    ? new AsyncLocalStorage<Origin | undefined>()
    : new LightTracer<Origin>();
