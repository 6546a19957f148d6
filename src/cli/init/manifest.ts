import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { z } from 'zod';
import { check, StepherdError } from '../../base/errors.ts';
import { type Manifest, PACKAGE_FOLDER, readManifest } from '../../base/package.ts';

export const TEST_SCRIPT = 'node --test';
const NPM_PLACEHOLDER = 'echo "Error: no test specified" && exit 1';
const NEW_MANIFEST = '{\n  "private": true,\n  "type": "module"\n}\n';

const section = z.record(z.string(), z.string()).optional();
const manifestSchema = z.looseObject({ scripts: section, dependencies: section, devDependencies: section });

/**
 * Adds to package.json what the project needs and lacks, and gives the names of those entries. An existing file gets
 * no `type`, which would change how its own code loads.
 */
export function completeManifest(folder: string): string[] {
  const file = join(folder, 'package.json');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : NEW_MANIFEST;
  const manifest = parseManifest(text, file);
  const ours = readManifest(PACKAGE_FOLDER).dependencies ?? {};
  const added: string[] = [];

  if ((manifest.scripts?.test ?? NPM_PLACEHOLDER) === NPM_PLACEHOLDER) {
    manifest.scripts = { ...manifest.scripts, test: TEST_SCRIPT };
    added.push('a test script');
  }
  for (const [kind, name, version] of [
    ['dependencies', 'stepherd', ownSource(folder)],
    ['dependencies', 'zod', ours.zod],
    ['devDependencies', 'jiti', ours.jiti],
  ] as const) {
    if (manifest.dependencies?.[name] || manifest.devDependencies?.[name]) continue;
    manifest[kind] = { ...manifest[kind], [name]: version as string };
    added.push(name);
  }

  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? 2;
  if (added.length > 0) writeFileSync(file, `${JSON.stringify(manifest, null, indent)}\n`);
  return added;
}

function parseManifest(text: string, file: string): Manifest {
  let manifest: Manifest;
  try {
    manifest = JSON.parse(text.trim());
  } catch (cause) {
    throw new StepherdError('invalid', `${file} is not valid JSON. Correct it, and run init again.`, { cause });
  }
  check(manifestSchema, manifest, file);
  return manifest; // the checked copy has its keys in another order
}

/** Where the running copy came from, so that the project installs the same: a clone, a tarball, git or the registry. */
function ownSource(folder: string): string {
  if (basename(dirname(PACKAGE_FOLDER)) !== 'node_modules') return `file:${relative(folder, PACKAGE_FOLDER)}`;

  const host = resolve(PACKAGE_FOLDER, '../..');
  const { dependencies, devDependencies }: Manifest = existsSync(join(host, 'package.json')) ? readManifest(host) : {};
  const source = dependencies?.stepherd ?? devDependencies?.stepherd ?? `^${readManifest(PACKAGE_FOLDER).version}`;
  return source.replace(/(?<=^file:).*/, (path) => relative(folder, resolve(host, path)));
}
