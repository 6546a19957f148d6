import { execFileSync } from 'node:child_process';
import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent } from 'stepherd';
import { callTool, callTools, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import triage from '../../jobs/triage.ts';
import { fileTools } from '../../tools/files/tools.ts';
import { readIssues } from '../../tools/issues/archive.ts';
import { fleetOf } from '../support/fleet.ts';
import { scratchFolder } from '../support/scratch.ts';

async function callsIn(folder, ...calls) {
  const agent = defineAgent({ ...triage, tools: fileTools(folder), output: undefined, verify: undefined });
  const fleet = await fleetOf({ agents: [agent], script: [callTools(...calls), say('bug')] });
  const run = await fleet.run('The export is empty');
  expect(run.output).toBe('bug');
  return fleet.calls(run.id);
}

const ISSUES = [
  { number: 3, title: 'Dark mode', body: 'Also for the export page' },
  { number: 7, title: 'Export fails', body: 'On an empty list' },
  { number: 9, title: 'Slow start', body: '' },
];

test('it finds a duplicate with a sub-agent, and its verdict names only what exists', async () => {
  const folder = scratchFolder({ 'src/export.ts': 'rows[0]', 'issues.json': JSON.stringify(ISSUES) });
  vi.stubEnv('TRIAGE_FOLDER', folder).stubEnv('TRIAGE_ISSUES', join(folder, 'issues.json'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const { default: agent } = await import('../../jobs/triage.ts?with-issues');
  const found = { duplicates: [{ id: '7', why: 'The same failure' }] };
  const verdict = {
    label: 'bug',
    priority: 'normal',
    summary: 'No row.',
    files: ['src/export.ts'],
    duplicateOf: '7',
    questions: [],
  };
  const child = [callTool('search_issues', { words: 'empty export' }), callTool('read_issue', { id: '7' }), say(found)];
  const parent = [
    callTools(['read_file', { path: 'src/export.ts' }], ['find_duplicates', { goal: 'Seen before?' }]),
    say({ ...verdict, files: ['src/none.ts'] }),
    say({ ...verdict, duplicateOf: '70' }),
    say(verdict),
  ];
  const fleet = await fleetOf({ agents: [agent], script: ({ goal }) => (goal === 'Seen before?' ? child : parent) });

  const run = await fleet.run('The export does nothing when the list is empty');

  expect(run).toMatchObject({ status: 'completed', output: verdict, steps: 4 });
  const [, asked] = await fleet.calls(run.id);
  expect(asked.result).toEqual(found);
  expect(await fleet.calls(asked.childId)).toMatchObject([
    { result: [{ id: '7' }, { id: '3' }] },
    { result: { body: 'On an empty list' } },
  ]);
});

test('existing issues come from a folder or from JSON Lines too', async () => {
  const folder = scratchFolder({
    ...Object.fromEntries(ISSUES.map(({ number, title, body }) => [`all/${number}.md`, `# ${title}\n\n${body}`])),
    'all/.env': 'classified',
    'all.jsonl': ISSUES.map((issue) => JSON.stringify(issue)).join('\n'),
  });
  const issues = ISSUES.map(({ number, ...rest }) => ({ id: String(number), ...rest }));
  expect(await readIssues(join(folder, 'all'))).toEqual(issues);
  expect(await readIssues(join(folder, 'all.jsonl'))).toEqual(issues);
  await expect(readIssues(join(folder, 'none'))).rejects.toMatchObject({ code: 'no_issues' });
});

test('it lists, reads and searches its folder', async () => {
  const folder = scratchFolder({ 'README.md': 'Hello', 'src/export.ts': 'one\n  Export(rows)\n', '.env': 'export(' });
  symlinkSync('src', join(folder, 'lib'));
  const calls = await callsIn(
    folder,
    ['list_files', {}],
    ['read_file', { path: './lib/export.ts' }],
    ['search_files', { text: 'export(' }],
  );
  expect(calls.map(({ result }) => result)).toEqual([
    { names: ['README.md', 'lib', 'src/'], total: 3 },
    { text: 'one\n  Export(rows)\n' },
    { matches: [{ path: 'src/export.ts', line: 2, text: 'Export(rows)' }], complete: true },
  ]);
});

test('no tool leaves the folder or opens a dot file, by name or by link', async () => {
  const files = ['project-b/key', 'project/.env', 'project/src/.keys/key', 'project/src/.npmrc'];
  const top = scratchFolder(Object.fromEntries(files.map((path) => [path, 'classified'])));
  const folder = join(top, 'project');
  const links = { out: '../project-b', key: join(top, 'project-b/key'), env: '.env', keys: 'src/.keys', loop: 'loop' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));

  const refused = Object.entries({
    outside_folder: ['..', 'src/../../project-b/key', join(top, 'project-b/key'), 'out', 'out/key', 'out/none', 'key'],
    hidden_file: ['.env', './.env', 'src/.npmrc', 'src/.keys/key', 'src\\.npmrc', 'env', 'keys', 'keys/key'],
    not_found: ['none', 'loop', 'a\0b'],
  }).flatMap(([code, paths]) =>
    paths.flatMap((path) => ['list_files', 'read_file', 'search_files'].map((tool) => ({ tool, path, code }))),
  );
  const [everywhere, ...calls] = await callsIn(
    folder,
    ['search_files', { text: 'class' }],
    ...refused.map(({ tool, path }) => [tool, tool === 'search_files' ? { path, text: 'class' } : { path }]),
  );
  expect(calls.map(({ tool, input, error }) => ({ tool, path: input.path, code: error?.code }))).toEqual(refused);
  expect(everywhere.result.matches).toEqual([]);
});

test('huge, binary and special files give bounded answers', async () => {
  const many = Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`many/${n}`, 'needle']));
  const folder = scratchFolder({ ...many, huge: '€'.repeat(400_000), image: 'needle\0' });
  truncateSync(join(folder, 'huge'), 3e9);
  execFileSync('mkfifo', [join(folder, 'pipe')]);

  const [first, second, image, pipe, listed, long, common] = await callsIn(
    folder,
    ['read_file', { path: 'huge' }],
    ['read_file', { path: 'huge', offset: 39_999 }],
    ['read_file', { path: 'image' }],
    ['read_file', { path: 'pipe' }],
    ['list_files', { path: 'many' }],
    ['search_files', { text: '€' }],
    ['search_files', { text: 'needle', path: 'many' }],
  );
  expect(first.result).toEqual({ text: '€'.repeat(13_333), next: 39_999 });
  expect(second.result).toEqual({ text: '€'.repeat(13_333), next: 79_998 });
  expect([image.error.code, pipe.error.code]).toEqual(['binary_file', 'not_a_file']);
  expect(listed.result).toMatchObject({ names: { length: 500 }, total: 600 });
  expect(long.result).toEqual({ matches: [{ path: 'huge', line: 1, text: '€'.repeat(101) }], complete: false });
  expect(common.result).toMatchObject({ matches: { length: 50 }, complete: false });
});
