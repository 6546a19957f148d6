import { AsyncResource, executionAsyncId, triggerAsyncId } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';

const STORE = Symbol('stepherd');
/** Nothing says when a callback has run for the last time, so the oldest are forgotten. */
const CALLBACKS_KEPT = 50_000;

type Traced<Store> = Promise<unknown> & { [STORE]?: Store };

/**
 * A cheap stand-in for AsyncLocalStorage, which turns on none of Node's async hooks.
 *
 * It follows promises to any depth, with V8's own hooks. Timers, sockets and other callbacks it knows by their async
 * ids, which Node hands out in order: those given out while traced code ran are that code's. So it follows a callback,
 * and one that this callback set going, but no longer chain that has no promise in it.
 */
export class LightTracer<Store> {
  #running?: Store;
  /** The last async id from before the running code began. */
  #idBefore = 0;
  #inPromiseJob = false;
  #isOn = false;
  #callbacks = new Map<number, Store>();
  #olderCallbacks = new Map<number, Store>();

  run<Value>(store: Store | undefined, code: () => Value): Value {
    if (!this.#isOn) this.#followPromises();
    const outer = this.#running;
    this.#switchTo(store);
    try {
      return code();
    } finally {
      this.#switchTo(outer);
    }
  }

  getStore(rejected?: Traced<Store>): Store | undefined {
    if (rejected) return rejected[STORE];
    if (this.#running || this.#inPromiseJob || this.#callbacks.size === 0) return this.#running;
    return this.#storeOf(executionAsyncId()) ?? this.#storeOf(triggerAsyncId());
  }

  #followPromises(): void {
    this.#isOn = true;
    promiseHooks.createHook({
      init: (promise: Traced<Store>) => {
        const store = this.getStore();
        if (store) promise[STORE] = store;
      },
      before: (promise: Traced<Store>) => {
        this.#inPromiseJob = true;
        this.#switchTo(promise[STORE]);
      },
      after: () => {
        this.#inPromiseJob = false;
        this.#switchTo(undefined);
      },
    });
  }

  #switchTo(store: Store | undefined): void {
    if (store === this.#running) return;
    const id = new AsyncResource('stepherd', { requireManualDestroy: true }).asyncId();
    if (this.#running) for (let given = this.#idBefore + 1; given < id; given += 1) this.#keep(given, this.#running);
    this.#running = store;
    this.#idBefore = id;
  }

  #keep(id: number, store: Store): void {
    if (this.#callbacks.size >= CALLBACKS_KEPT) [this.#olderCallbacks, this.#callbacks] = [this.#callbacks, new Map()];
    this.#callbacks.set(id, store);
  }

  #storeOf(id: number): Store | undefined {
    return this.#callbacks.get(id) ?? this.#olderCallbacks.get(id);
  }
}
