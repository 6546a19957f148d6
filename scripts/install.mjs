// Installs the dependencies if they are missing or behind the lock file, so that a fresh clone needs one command.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';

// A link leads to modules that belong to another folder, and `npm ci` would empty it.
const isLink = lstatSync('node_modules', { throwIfNoEntry: false })?.isSymbolicLink();

if (!isLink && !isCurrent()) {
  console.error('Installing the dependencies.');
  // Without scripts: ours would only build twice, and no dependency needs its own.
  const install = 'npm ci --include=dev --no-audit --no-fund --loglevel=error --ignore-scripts';
  process.exitCode = spawnSync(install, { shell: true, stdio: ['ignore', 2, 2] }).status ?? 1;
}

function isCurrent() {
  // Without scripts: ours would only build twice, and no dependency needs its own.
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    // Optional packages are mostly builds for other systems.
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version : optional),
  );
}

function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}
