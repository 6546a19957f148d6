import { statfsSync } from 'node:fs';

// The address that local mode gives its Redis: a link to `.stepherd/`, in a private folder.
const LOCAL_ADDRESS = /^unix:\/\/(.*\/stepherd-\w{6}\/store)\/redis\.sock$/;
/** Redis stops when a write does not fit, and takes back the part that did, so a little may still be free. */
const FULL_BELOW_BYTES = 16 * 2 ** 20;

/** The folder of the local store, if this is its address. */
export function localStoreAt(url: string): string | undefined {
  return LOCAL_ADDRESS.exec(url)?.[1];
}

export function isDiskFull(folder: string): boolean {
  try {
    const { bavail, bsize, files, ffree } = statfsSync(folder);
    return bavail * bsize < FULL_BELOW_BYTES || (files > 0 && ffree === 0);
  } catch {
    return false;
  }
}
