import { fork } from 'node:child_process';
import { once } from 'node:events';

/** A trial's processes. Every wait for one of them ends if any exits, or if time runs out. */
export function watchChildren({ limitMs, signal: interrupted }) {
  const failed = new AbortController();
  const timer = setTimeout(() => failed.abort(new Error(`not finished in ${limitMs / 1000} s`)), limitMs);
  const signal = AbortSignal.any([interrupted, failed.signal]);
  const started = [];
  return {
    signal,
    start(name, args, options) {
      const child = fork(new URL(`${name}.mjs`, import.meta.url), args, options);
      child.on('error', (error) => failed.abort(error));
      child.on('close', (code, killedBy) => failed.abort(new Error(`the ${name} exited (${killedBy ?? code})`)));
      started.push({ child, closed: new Promise((resolve) => child.on('close', resolve)) });
      const hear = async () => (await once(child, 'message', { signal }))[0];
      const ask = (message = {}) => {
        child.send(message);
        return hear();
      };
      return { pid: child.pid, hear, ask };
    },
    async stop() {
      clearTimeout(timer);
      for (const { child } of started) child.kill('SIGKILL');
      await Promise.all(started.map(({ closed }) => closed));
    },
  };
}
