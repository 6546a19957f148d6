// Builds src/ into an empty dist/, so that a deleted source leaves nothing behind.
// Our modules are joined into a few chunks, because Node takes longer to find and link a module than to run it.
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, readFileSync, rmSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { build } from 'rolldown';

const EXPORTED = ['index', 'mcp/index', 'rows/index', 'testing/index'];
const PROGRAMS = ['cli/main', 'cli/demo/tether', 'local/keeper'];
// Scripts and benchmarks, which have no loader, import these from dist/.
const INTERNAL = [
  'local/index',
  'server/index',
  'base/figures',
  'base/limits',
  'store/lua/script',
  'store/lua/sources',
  'store/fleet/webhooks',
];

// Copied as it is, so that a user's bundler can still follow its `require` calls.
const LOADERS = 'base/libraries.cjs';

const { bin, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const libraries = Object.keys({ ...dependencies, ...peerDependencies });
const isLibrary = (id) => libraries.some((name) => id === name || id.startsWith(`${name}/`));

// The Lua files go into the bundle as text, so that a user's bundler has no files to find.
const LUA_SOURCES = 'src/store/lua/sources.ts';
const inlineLua = {
  name: 'inline-lua',
  async load(id) {
    if (id !== resolve(LUA_SOURCES)) return null;
    const exported = Object.entries(await createJiti(import.meta.url).import(id));
    return exported.map(([name, value]) => `export const ${name} = ${JSON.stringify(value)};`).join('\n');
  },
};

rmSync('dist', { recursive: true, force: true });
const { status } = spawnSync('tsc -p tsconfig.build.json', { shell: true, stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

// All in one build, so that the library and the CLI share one copy of each module.
await build({
  input: Object.fromEntries([...EXPORTED, ...PROGRAMS, ...INTERNAL].map((name) => [name, `./src/${name}.ts`])),
  platform: 'node',
  plugins: [inlineLua],
  external: (id) => isLibrary(id) || id.endsWith(basename(LOADERS)),
  // Two folders deep, as src/base/package.ts expects.
  output: { dir: 'dist', chunkFileNames: 'chunks/[name].js', minifyInternalExports: false },
});
copyFileSync(`src/${LOADERS}`, `dist/${LOADERS}`);

// npm does this only when it installs, and `npx` or `npm link` may already point here.
for (const file of Object.values(bin)) chmodSync(file, 0o755);
