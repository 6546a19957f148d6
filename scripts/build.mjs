// Compiles src/ into an empty dist/, so that a deleted source leaves nothing behind.
import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
const { status } = spawnSync('tsc -p tsconfig.build.json', { shell: true, stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

// npm does this only when it installs, and `npx` or `npm link` may already point here.
const { bin = {} } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const file of Object.values(bin)) chmodSync(file, 0o755);
