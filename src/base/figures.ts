/** Amounts as people read them, the same on a terminal and on a page. */
const HOUR_MS = 3_600_000;
// Made at first use, which takes about 20 ms.
let cents: Intl.NumberFormat | undefined;

export function number(amount: number): string {
  // The first use of a locale takes several milliseconds, which a short command would feel.
  if (Number.isInteger(amount) && Math.abs(amount) < 1000) return String(amount);
  return amount.toLocaleString('en-US');
}

export function plural(amount: number, noun: string): string {
  return `${number(amount)} ${amount === 1 ? noun : `${noun}s`}`;
}

export function dollars(usd: number | null): string {
  if (usd === null) return 'price unknown';
  if (usd > 0 && usd < 1) return `$${usd.toFixed(4)}`;
  cents ??= new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
  return cents.format(usd);
}

export function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 2 * HOUR_MS) return `${Math.round(ms / 60_000)} min`;
  return ms < 48 * HOUR_MS ? `${Number((ms / HOUR_MS).toFixed(1))} h` : `${Math.round(ms / (24 * HOUR_MS))} days`;
}

export function ago(time: string): string {
  const seconds = Math.round((Date.now() - Date.parse(time)) / 1000);
  return seconds < 1 ? 'just now' : `${duration(seconds * 1000)} ago`;
}
