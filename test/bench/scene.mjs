// What a benchmark starts, and how it all stops again.
import { fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';

/** Calls `work` with a scene, closes what the scene owns, newest first, and says whether the work finished in time. */
export async function inScene({ signal: interrupted, limitMs }, work) {
  const signal = AbortSignal.any([interrupted, AbortSignal.timeout(limitMs)]);
  setMaxListeners(0, signal);
  const closers = [];
  const scene = {
    signal,
    own(thing, close = () => thing.close()) {
      closers.push(close);
      return thing;
    },
    /** A Node process that sees only `env`. */
    fork(file, args, { env, ...options } = {}) {
      const child = fork(file, args, { env: { NODE_ENV: 'production', ...env }, ...options });
      const exited = once(child, 'exit');
      return scene.own(child, () => child.kill('SIGKILL') && exited);
    },
  };
  try {
    await work(scene);
    return true;
  } catch (error) {
    console.log(`Did not finish: ${(signal.reason ?? error).message}`);
    return false;
  } finally {
    for (const close of closers.reverse()) await close();
  }
}

/** Calls `act` with each number below `count`, `atOnce` at a time. */
export async function inLanes(count, atOnce, act) {
  let next = 0;
  const lane = async () => {
    while (next < count) await act(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}
