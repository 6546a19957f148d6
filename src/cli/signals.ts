import { once } from 'node:events';
import { EXIT } from './exit.ts';

/**
 * Aborts at the first Ctrl-C or SIGTERM, when the terminal closes, or when a parent that forked us lets go.
 * A second Ctrl-C ends the process at once.
 */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  let firstAt = Number.POSITIVE_INFINITY;
  for (const event of ['SIGTERM', 'SIGHUP', 'disconnect']) process.on(event, () => stop.abort());
  if (process.connected === false) stop.abort();
  process.on('SIGINT', () => {
    // Under npm one Ctrl-C arrives twice: once from the terminal, and once forwarded by npm.
    if (performance.now() - firstAt > 500) process.exit(EXIT.interrupted);
    firstAt = Math.min(firstAt, performance.now());
    stop.abort();
  });
  return stop.signal;
}

export async function stopped(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
