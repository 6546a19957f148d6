import { execFileSync } from 'node:child_process';
import { readFileSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import writeWorkbook from 'write-excel-file/node';
import { openRows } from '../../src/rows/index.ts';
import { edited, fileOf, read, rowsAt, workbookOf } from './files.ts';

const HEADER = ['Ticket ID', 'Subject', 'Body'];
const DATA = [
  ['007', 'Café', 'Paid €5, twice; “why”?'],
  ['008', 'Login', 'First line\nsecond "line"'],
  ['009', 'Empty', ''],
];
const ROWS = DATA.map((cells) => Object.fromEntries(cells.map((cell, index) => [HEADER[index], cell])));

const ENCODINGS = {
  'UTF-8': (text) => text,
  'a BOM': (text) => `\ufeff${text}`,
  'UTF-16LE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  'Windows-1252': (text) => Buffer.from(text.replace('€', '\x80').replace('“', '\x93').replace('”', '\x94'), 'latin1'),
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'mixed line ends': (text) => text.replace('\n', '\r\n'),
  'no last line break': (text) => text.trimEnd(),
};
const SHAPES = {
  'nothing unusual': [HEADER, ...DATA],
  'empty rows': [[], HEADER, [], DATA[0], ['', ' ', ''], DATA[1], DATA[2], [], []],
  'a title': [['Tickets'], HEADER, ...DATA],
  'a padded title and a gap': [['Tickets, March', '', ''], ['', '', ''], HEADER, ...DATA],
  'more titles than rows': [...['a', 'b', 'c', 'd', 'e'].map((title) => [title]), HEADER, ...DATA],
  'labels above': [['Exported:', 'today'], ['Rows', '3'], HEADER, ...DATA],
  'spaces round the names': [['Tickets'], HEADER.map((name) => ` ${name} `), ...DATA],
  margins: [HEADER, ...DATA].map((cells) => ['', ...cells, '', '']),
  'empty cells left off': [HEADER, DATA[0], DATA[1], DATA[2].slice(0, 2)],
};
const TABLES = {
  'commas.csv': (grid) => stringify(grid),
  'semicolons.csv': (grid) => stringify(grid, { delimiter: ';' }),
  'stated.csv': (grid) => `sep=;\n${stringify(grid, { delimiter: ';' })}`,
  'tabs.csv': (grid) => stringify(grid, { delimiter: '\t' }),
  'tabs.tsv': (grid) => stringify(grid, { delimiter: '\t' }),
};
const JSONS = {
  'lines.jsonl': `\n${ROWS.map((row) => JSON.stringify(row)).join('\n \n{}\n')}\n`,
  'lines.json': `${ROWS.map((row) => JSON.stringify(row)).join('\n')}\n`,
  'array.json': `${JSON.stringify(ROWS, null, 2)}\n`,
  'array.txt': JSON.stringify(ROWS),
};

describe.each(Object.entries(SHAPES))('a table with %s', (_, grid) => {
  test.each(Object.keys(TABLES))('gives the clean rows from %s, in every encoding', async (name) => {
    const checks = Object.entries(ENCODINGS).map(async ([form, encode]) => {
      const path = fileOf(name, encode(TABLES[name](grid)));
      expect(await rowsAt(path), form).toEqual(ROWS);
      expect(await rowsAt(path, { expect: ['ticket id', 'BODY'] }), form).toEqual(ROWS);
    });
    await Promise.all(checks);
  });

  test('gives the clean rows from a workbook', async () => {
    const path = fileOf('a.xlsx', await workbookOf(grid));
    expect(await rowsAt(path)).toEqual(ROWS);
    expect((await openRows(path, { expect: ['subject'] })).columns).toEqual(HEADER);
  });
});

test.each(Object.keys(JSONS))('%s gives the clean rows in every encoding', async (name) => {
  for (const [form, encode] of Object.entries(ENCODINGS))
    expect(await read(name, encode(JSONS[name])), form).toEqual(ROWS);
});

test.each([
  ['a.csv', 'id,text\n1,"a\nb"\n\n2,"open\n3,c\n', /line 5: .*quote/],
  ['a.csv', 'id,text\n1,"say "hi" now"\n', /line 2: .*quote/],
  ['a.csv', 'id,text\n1,a\n2,b,c\n3,d\n', /line 3: there are 3 cells/],
  ['a.csv', 'id,text\n1,a,b\n2,c,d\n', /line 2: there are 3 cells/],
  ['a.tsv', 'id\ttext\n1\ta\tb\n', /line 2: there are 3 cells/],
  ['a.csv', 'id,text\n1,half a\nline\n', /line 3: there is 1 cell/],
  ['a.csv', 'a,b;c\n1,2;3\n', /separated by "," or by ";"/],
  ['a.csv', 'Ticket,,Money\nid,text,sum\n1,a,2\n', /line 1: this could be the header.* line 2/],
  ['a.csv', 'March tickets\n\ntext\nhello\n', /line 1: this could be the header.* line 3/],
  ['a.csv', 'text\nhello, you\nbye, then\n', /line 1: this could be the header/],
  ['a.csv', ' \n', /is empty/],
  ['a.csv', Buffer.from('id,text\n1,a\n', 'utf16le'), /text as UTF-8/],
  ['a.jsonl', '{"a":1}\n\n{"a":}\n', /line 3: this is not valid JSON/],
  ['a.jsonl', '{"a":1}\n[1]\n', /line 2: expected an object/],
  ['a.json', '[\n{"a":1},\n{"a":oops}\n]', /line 3: this is not valid JSON/],
  ['a.json', '[\n{"a":1},\n{"a":2}', /line 3: the file ends before/],
  ['a.json', '[{"a":1}]\n[{"a":2}]', /the file goes on/],
  ['a.xlsx', 'PK\x03\x04 cut short', /is damaged/],
  ['a.xls', Buffer.from('d0cf11e0a1b11ae1', 'hex'), /old \.xls/],
])('%s holding %j is refused with the cause', async (name, content, message) => {
  await expect(read(name, content)).rejects.toMatchObject({ code: 'invalid', message: expect.stringMatching(message) });
});

test('a missing file and a folder are named', async () => {
  const path = fileOf('a.csv', 'a\n1');
  await expect(openRows(`${path}x`)).rejects.toMatchObject({ code: 'not_found' });
  await expect(openRows(dirname(path))).rejects.toThrow('is a folder');
});

test('an expected column settles the header and the separator', async () => {
  expect(await read('a.csv', 'March tickets\n\ntext\nhi\n', { expect: ['Text'] })).toEqual([{ text: 'hi' }]);
  expect(await read('a.csv', 'From,Desk\nid,text\n1,a\n', { expect: ['id'] })).toEqual([{ id: '1', text: 'a' }]);
  expect(await read('a.csv', 'a,b;c\n1,2;3\n', { expect: ['c'] })).toEqual([{ 'a,b': '1,2', c: '3' }]);
});

test('a title may have a comma, and a lone column a semicolon', async () => {
  expect(await read('a.csv', 'Tickets, all desks\na,b,c\n1,2,3\n')).toEqual([{ a: '1', b: '2', c: '3' }]);
  expect(await read('a.csv', 'text\none\ntwo; three\nfour\n')).toEqual(
    ['one', 'two; three', 'four'].map((text) => ({ text })),
  );
});

test('no cell is lost to a repeated, blank or special name', async () => {
  const path = fileOf('a.csv', 'Note,Note,,Note 2,__proto__,2026\n1,2,3,4,5,6\n');
  const { columns } = await openRows(path);
  const [row] = await rowsAt(path);
  expect(columns).toEqual(['Note', 'Note 3', 'column 3', 'Note 2', '__proto__', '2026']);
  expect(columns.map((name) => row[name]).join('')).toBe('123456');
});

test('what first turns up late in a long file is kept', async () => {
  const text = `id,text,\r\n${'1,"plain\r\ntext",\r\n'.repeat(30_000)}2,caf\xe9,late\r\n`;
  const file = await openRows(fileOf('a.csv', Buffer.from(text, 'latin1')));
  const rows = [];
  for await (const row of file.rows) rows.push(row);
  expect(new Set(rows.map((row) => row.text))).toEqual(new Set(['plain\ntext', 'café']));
  expect(rows.at(-1)).toEqual({ id: '2', text: 'café', 'column 3': 'late' });
  expect(file.placeOf(rows.at(-1))).toBe('line 60002');
});

test('a big JSON integer keeps its digits', async () => {
  const json = '{"id":12345678901234567890,"n":[9007199254740991,0.1234567890123456],"s":"\\" 12345678901234567890"}';
  const row = { id: '12345678901234567890', n: [9007199254740991, 0.1234567890123456], s: '" 12345678901234567890' };
  expect(await read('a.jsonl', json)).toEqual([row]);
  expect(await read('a.json', `[${json}]`)).toEqual([row]);
});

test('what is past a limit is refused', async () => {
  const workbook = fileOf('a.xlsx', 'PK\x03\x04');
  truncateSync(workbook, 201 * 1024 * 1024);
  const runaway = 'x'.repeat(25_000_000);
  for (const path of [workbook, fileOf('a.csv', `a,b\n1,"${runaway}`), fileOf('a.jsonl', `{"a":"${runaway}`)])
    await expect(rowsAt(path)).rejects.toMatchObject({ code: 'too_large' });
  const long = fileOf('long.json', `[${'{"a":1},'.repeat(20)}`);
  truncateSync(long, 101 * 1024 * 1024);
  await expect(rowsAt(long)).rejects.toThrow('Save it as JSON Lines');
});

describe('a workbook', () => {
  test.each(['UTC', 'America/Los_Angeles', 'Pacific/Kiritimati'])('gives the same dates in %s', async (zone) => {
    const cells = [
      { value: 46082, format: 'dd/mm/yyyy' },
      { value: 46082 + 9.5 / 24, format: 'yyyy-mm-dd hh:mm' },
      { value: 0.75, format: 'h:mm' },
    ];
    const workbook = await workbookOf([['day', 'moment', 'time'], cells]);
    vi.stubEnv('TZ', zone);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await read('a.xlsx', workbook)).toEqual([
      { day: '2026-03-01', moment: '2026-03-01T09:30:00', time: '18:00:00' },
    ]);
  });

  test('counts days from 1904 if it says so', async () => {
    const workbook = await workbookOf([['day'], [{ value: 44620, format: 'dd/mm/yyyy' }]]);
    const from1904 = edited(workbook, 'xl/workbook.xml', (xml) =>
      xml.replace(/<workbookPr[^>]*>/, '').replace('<sheets>', '<workbookPr date1904="1"/><sheets>'),
    );
    expect(await read('a.xlsx', from1904)).toEqual([{ day: '2026-03-01' }]);
  });

  test('keeps the zeros that a number is shown with', async () => {
    const workbook = await workbookOf([
      ['id', 'sum', 'paid'],
      [{ value: 42, format: '00000' }, 0.1 + 0.2, true],
    ]);
    expect(await read('a.xlsx', workbook)).toEqual([{ id: '00042', sum: 0.3, paid: true }]);
  });

  test('needs a sheet only when several hold data', async () => {
    const sheets = [
      { sheet: 'Blank', data: [] },
      { sheet: 'March', data: [['a'], ['3']] },
      { sheet: 'April', data: [['a'], ['4']] },
    ];
    const path = fileOf('a.xlsx', await writeWorkbook(sheets).toBuffer());
    await expect(openRows(path)).rejects.toThrow('Several sheets hold data: "March", "April"');
    await expect(openRows(path, { sheet: 'May' })).rejects.toThrow('no sheet "May"');
    expect(await rowsAt(path, { sheet: 'april' })).toEqual([{ a: '4' }]);
    expect(await rowsAt(path, { sheet: '2' })).toEqual([{ a: '3' }]);
    expect(await read('a.xlsx', await writeWorkbook(sheets.slice(0, 2)).toBuffer())).toEqual([{ a: '3' }]);
  });

  test('places a row by the number that Excel shows', async () => {
    const file = await openRows(fileOf('a.xlsx', await workbookOf([[], ['Title'], ['a', 'b'], [], [1, 2]])));
    const { value } = await file.rows[Symbol.asyncIterator]().next();
    expect(file.placeOf(value)).toBe('row 5 of sheet "Sheet1"');
  });
});

test('the example in the docs runs', () => {
  const [, example] = /```js\n(.*?)```/s.exec(readFileSync('docs/backlogs.md', 'utf8'));
  const code = example.replace('stepherd/rows', new URL('../../dist/rows/index.js', import.meta.url).href);
  const cwd = dirname(fileOf('tickets.csv', 'Ticket ID,Subject\n1,Refund\n'));
  expect(String(execFileSync(process.execPath, ['--input-type=module', '-e', code], { cwd }))).toBe('line 2 Refund\n');
});
