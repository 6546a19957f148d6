import { createRequire } from 'node:module';
import type { Command } from 'commander';

// `import` would parse it twice, which is a good part of the time that `--help` takes.
export const commander: typeof import('commander') = createRequire(import.meta.url)('commander');
const { InvalidArgumentError } = commander;

export const JSON_FLAG = ['--json', 'print JSON, as the library returns it'] as const;
export const WORKER_FLAG = ['--worker', 'bring a worker even though REDIS_URL is set'] as const;
export const CONCURRENCY_FLAG = ['--concurrency <steps>', 'steps at once, for each agent (default: 32)'] as const;
export const HOST_FLAG = ['--host <host>', 'the address to listen on (default: 127.0.0.1)'] as const;
export const PORT_FLAG = ['--port <port>', 'the port to listen on (default: 3000)'] as const;

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Use a whole number.');
}

export function dollarAmount(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Use a number above zero, such as 0.50.');
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 };

export function milliseconds(text: string): number {
  const [, amount, unit = ''] = /^(\d*\.?\d+) ?([a-z]+)$/.exec(text) ?? [];
  const ms = Math.round(Number(amount) * (UNIT_MS[unit] ?? 0));
  if (ms > 0) return ms;
  throw new InvalidArgumentError('Use a number and a unit (ms, s, m, h or d), such as 90s.');
}

/** Loads a command, and calls it with its arguments, then its flags and the global ones, then any surplus words. */
export function lazily(load: () => Promise<(...args: never[]) => Promise<void>>): (this: Command) => Promise<void> {
  return async function () {
    const surplus = this.args.slice(this.registeredArguments.length);
    await (await load())(...([...this.processedArgs, this.optsWithGlobals(), surplus] as never[]));
  };
}
