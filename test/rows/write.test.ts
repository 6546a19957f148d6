import { chmodSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkOutput, openRows, streamRows, writeRows } from '../../src/rows/index.ts';
import { scratchFolder } from '../support/scratch.ts';
import { fileOf, resultsOf, rowsAt } from './files.ts';

async function exported(format, columns, results) {
  const path = join(scratchFolder(), `out.${format}`);
  await writeRows(path, { columns }, resultsOf(results));
  return path;
}

test('each row has its own columns, then what became of it', async () => {
  const path = fileOf('out.csv', 'old');
  const results = resultsOf([
    { cells: { id: '007', 2026: 'a, b' } },
    { cells: { ID: '008' }, status: 'failed', reason: 'max_steps', costUsd: null, output: null },
  ]);
  expect(await writeRows(path, { columns: ['id', '2026'] }, results)).toEqual({ rows: 2, completed: 1 });
  const text =
    '\ufeffid,2026,status,reason,cost_usd,answer\r\n007,"a, b",completed,,0.01,ok\r\n008,,failed,max_steps,,\r\n';
  expect(readFileSync(path, 'utf8')).toBe(text);

  let download = '';
  for await (const piece of streamRows('csv', { columns: ['id', '2026'] }, results)) download += piece;
  expect(download).toBe(text);
});

test.each(['csv', 'tsv', 'jsonl', 'xlsx'])('in %s, every field has a column whose name is its own', async (format) => {
  const cells = { Status: 'open', stepherd_status: 'old', Topic: 'mine' };
  const path = await exported(format, Object.keys(cells), [
    { cells, output: { topic: 'billing', reason: 'says so' } },
    { cells, output: { late: 'field' } },
  ]);
  const [first, second] = await rowsAt(path);
  expect(Object.keys(first).join(' ')).toBe(
    'Status stepherd_status Topic stepherd_stepherd_status reason cost_usd stepherd_topic stepherd_reason late',
  );
  expect(first).toMatchObject({ ...cells, stepherd_topic: 'billing', stepherd_reason: 'says so' });
  expect(second.late).toBe('field');
});

test.each(['csv', 'tsv'])('in %s, no cell or name can become a formula', async (format) => {
  const risky = ['=1+1', '+49 30', '-2+3', '@SUM(A1)', '\t=1', ' =1', '＝1'];
  const plain = ['-5', '+1.5', '-1,5', '-1e3', 'a=b'];
  const results = [...risky, ...plain].map((text) => ({ cells: { '=name': text }, output: text }));
  const rows = await rowsAt(await exported(format, ['=name'], results));
  const safe = [...risky.map((text) => `'${text}`), ...plain];
  expect(rows.map((row) => [row["'=name"], row.answer])).toEqual(safe.map((text) => [text, text]));
});

test('a workbook says where a cell was cut, and keeps long numbers as text', async () => {
  const path = await exported('xlsx', ['id'], [{ cells: { id: 2 ** 53 - 1 }, output: 'x'.repeat(40_000) }]);
  const [{ id, answer }] = await rowsAt(path);
  expect(id).toBe('9007199254740991');
  expect(answer).toHaveLength(32_767);
  expect(answer).toMatch(/cut to fit Excel.*]$/);
});

test('a workbook past its limit is refused', async () => {
  const columns = Array.from({ length: 10_000 }, (_, index) => `c${index}`);
  await expect(exported('xlsx', columns, Array(201).fill({ cells: {} }))).rejects.toMatchObject({ code: 'too_large' });
});

test('a failed export leaves the old file and nothing else', async () => {
  const path = fileOf('out.csv', 'old');
  async function* failing() {
    yield* resultsOf([{ cells: { a: 'x'.repeat(100_000) } }])();
    throw new Error('Redis went away');
  }
  await expect(writeRows(path, { columns: ['a'] }, failing)).rejects.toThrow('Redis went away');
  expect(readFileSync(path, 'utf8')).toBe('old');
  expect(readdirSync(dirname(path))).toEqual(['out.csv']);
});

test('a private file stays private, and a link stays a link', async () => {
  const path = fileOf('out.jsonl', 'old');
  chmodSync(path, 0o600);
  symlinkSync(path, `${path}.jsonl`);
  await writeRows(`${path}.jsonl`, { columns: ['a'] }, resultsOf([{ cells: { a: [1] } }]));
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await rowsAt(path)).toMatchObject([{ a: [1] }]);
});

test('the input is never the output, by any name', async () => {
  const input = fileOf('in.csv', 'a\n1\n');
  const folder = dirname(input);
  symlinkSync(input, `${folder}/soft.csv`);
  linkSync(input, `${folder}/hard.csv`);
  for (const name of ['in.csv', './/in.csv', 'soft.csv', 'hard.csv'])
    await expect(writeRows(`${folder}/${name}`, { columns: [] }, resultsOf([]), { input })).rejects.toThrow('input');
  expect(readFileSync(input, 'utf8')).toBe('a\n1\n');
});

test('a path that cannot be written is refused early', async () => {
  const folder = scratchFolder({ 'folder.csv/a': '' });
  await expect(checkOutput(`${folder}/out.pdf`)).rejects.toThrow('must end in .csv');
  await expect(checkOutput(`${folder}/missing/out.csv`)).rejects.toThrow('no such file or directory');
  await expect(checkOutput(`${folder}/folder.csv`)).rejects.toThrow('not a file');
  await checkOutput(`${folder}/out.XLSX`);
  expect(readdirSync(folder)).toEqual(['folder.csv']);
});

test.each(['csv', 'tsv', 'jsonl', 'xlsx'])('any cells come back from %s as they were', async (format) => {
  const awkward = fc.constantFrom('"', ',', ';', '\t', '\n', ' ', '=', '0', '<', '&amp;', '_x0041_', '\x1b', '😀');
  const unit = fc.oneof(awkward, fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }));
  const cell = fc.string({ unit }).filter((text) => !/[\r\0]/.test(text));
  const columns = ['id', '__proto__', '2026'];
  const path = join(scratchFolder(), `out.${format}`);
  const unmarked = (text) => (format.endsWith('sv') ? text.replace(/^'/, '') : text);

  const roundTrip = fc.asyncProperty(fc.array(fc.tuple(cell, cell, cell), { minLength: 1 }), async (grid) => {
    const results = grid.map((cells) => ({ cells: Object.fromEntries(columns.map((name, at) => [name, cells[at]])) }));
    await writeRows(path, { columns }, resultsOf(results));
    const rows = await rowsAt(path);
    expect(rows.map((row) => columns.map((name) => unmarked(row[name])))).toEqual(grid.map((row) => row.map(unmarked)));
    if (format !== 'jsonl') expect((await openRows(path)).columns.slice(0, 3)).toEqual(columns);
  });
  await fc.assert(roundTrip, { seed: 5, numRuns: 40, endOnFailure: true });
});
