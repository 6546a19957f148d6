import { fingerprint } from '../base/json.ts';

/** A name that the API accepts. One that had to change ends in a hash, so that no two become the same. */
export function apiName(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, 57)}_${fingerprint(name).slice(0, 6)}`;
}

/** The same for a key of a tool's input, which may also have dots. */
export function apiKey(key: string): string {
  return /^[\w.-]{1,64}$/.test(key) ? key : apiName(key);
}
