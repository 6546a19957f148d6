import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

/** A folder may import only from itself and from those after it. The CLI uses the public API, `index.ts`. */
const FOLDERS = 'cli index.ts testing local server rows worker client store model loop mcp agent run base'.split(' ');

const SRC = new URL('../src/', import.meta.url);
const sources = new Map(
  readdirSync(SRC, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file.replaceAll('\\', '/'), readFileSync(new URL(file, SRC), 'utf8')]),
);

const STATIC_IMPORT = /^(?:import|export) (?<isType>type )?(?:[^';]*? from )?'(?<path>\.[^']+)';/gm;
const LAZY_IMPORT = /\bimport\('(?<path>\.[^']+)'\)/g;

function importsOf(file: string): { target: string; isType: boolean }[] {
  const source = sources.get(file) ?? '';
  return [...source.matchAll(STATIC_IMPORT), ...source.matchAll(LAZY_IMPORT)].map(({ groups }) => ({
    target: posix.join(posix.dirname(file), groups.path),
    isType: groups.isType !== undefined,
  }));
}

function findCircles(targetsOf: (file: string) => string[]): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, trail: string[]): void => {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of targetsOf(file)) visit(target, [...trail, file]);
  };
  for (const file of sources.keys()) visit(file, []);
  return circles;
}

const folderOf = (file: string): string => file.split('/')[0];

test('every folder of src has a place in the order of imports', () => {
  expect(new Set([...sources.keys()].map(folderOf))).toEqual(new Set(FOLDERS));
});

test('imports point down the list of folders', () => {
  const rank = (file: string): number => FOLDERS.indexOf(folderOf(file));
  const imports = [...sources.keys()].flatMap((file) => importsOf(file).map(({ target }) => [file, target]));

  expect(imports).toContainEqual(['loop/step.ts', 'run/content.ts']);
  expect(imports.filter(([file, target]) => rank(target) < rank(file))).toEqual([]);
});

test('no file imports itself at run time, by way of others', () => {
  const loaded = (file: string): string[] => importsOf(file).flatMap(({ target, isType }) => (isType ? [] : target));

  expect(findCircles(loaded)).toEqual([]);
});

test('in the worker, the loop and the folders under them, not even types form a circle', () => {
  const checked = ['worker', 'model', 'loop', 'mcp', 'agent', 'run', 'base'];
  const named = (file: string): string[] =>
    checked.includes(folderOf(file)) ? importsOf(file).map(({ target }) => target) : [];

  expect(findCircles(named)).toEqual([]);
});

// The counts share one flat JSON object, so two modules that chose the same name would change each other's count.
test("each of a run's stored counts is declared once, under the name that runs in flight have", () => {
  const declared = [...sources]
    .filter(([file]) => ['loop', 'worker'].includes(folderOf(file)))
    .flatMap(([, source]) => source.match(/^interface \w+Counts \{.*?^\}/gms) ?? [])
    .flatMap((body) => body.match(/(?<=^ {2})\w+(?=\?:)/gm));
  const stored =
    'attempts cutAt dropped misses overflows prints refused rejections retry sharedTokens steps stopping toolParks ' +
    'window workedMs';

  expect(declared).toEqual(expect.arrayContaining(stored.split(' ')));
  expect(declared).toEqual([...new Set(declared)]);
});
