// What neither the compiler nor luacheck can see: that the Lua files and the TypeScript agree.
import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, test, vi } from 'vitest';

const STORE = new URL('../../src/store/', import.meta.url);
const CALL = '../../src/store/lua/call.ts';
const filesOf = (folder, ending) =>
  new Map(
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((path) => path.endsWith(ending))
      .map((path) => [path, readFileSync(new URL(path, folder), 'utf8')]),
  );
const LUA = filesOf(STORE, '.lua');
const TYPESCRIPT = filesOf(new URL('..', STORE), '.ts');

const found = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, name]) => name))].sort();
const pathOf = (name) => (name.startsWith('bullmq/') ? `${name.replace('/', '/lua/')}.lua` : `lua/${name}.lua`);

/** The file of an operation or a library, and all those that it requires. */
function filesUsedBy(name) {
  if (name.startsWith('shared/')) return [];
  return [pathOf(name), ...found(LUA.get(pathOf(name)), /require\('(.+?)'\)/g).flatMap(filesUsedBy)];
}

const declared = [];

// Most scripts are private to their modules, so those are loaded afresh, and each declaration is noted.
beforeAll(async () => {
  vi.resetModules();
  vi.doMock(CALL, async (original) => ({
    ...(await original()),
    bareScript: (name, { args = {} } = {}) => declared.push({ name, args: Object.keys(args).sort() }),
  }));
  try {
    for (const [path, text] of TYPESCRIPT)
      if (/lua\/(script|call)\.ts'/.test(text)) await import(new URL(`../${path}`, STORE).pathname);
  } finally {
    vi.doUnmock(CALL);
    vi.resetModules();
  }
});

test('each Lua file is a declared script, or is required by one', () => {
  const used = new Set(['lua/runtime.lua', ...declared.flatMap(({ name }) => filesUsedBy(name))]);

  expect([...used].sort()).toEqual([...LUA.keys()].sort());
});

test('each script reads exactly the arguments that it is declared with', () => {
  const read = declared.map(({ name }) => {
    const lua = [...new Set(filesUsedBy(name))].map((path) => LUA.get(path)).join('\n');
    return { name, args: found(lua, /\bargs\.(\w+)/g) };
  });

  expect(declared).not.toEqual([]);
  expect(read).toEqual(declared);
});

test('keys.ts lists every key that Lua names, and none that nothing uses', () => {
  const listed = found(TYPESCRIPT.get('store/keys.ts'), /^ {2}\| '([\w-]+)'/gm);
  // The compiler checks the names in TypeScript.
  const inTypeScript = found([...TYPESCRIPT.values()].join('\n'), /\bkey\(['`]([\w-]+)/g);
  const inLua = found([...LUA.values()].join('\n'), /\bkey\('([^']+)'/g);

  expect(inLua.filter((name) => !listed.includes(name))).toEqual([]);
  expect(listed.filter((name) => !inLua.includes(name) && !inTypeScript.includes(name))).toEqual([]);
});

test("only store/bullmq/ spells BullMQ's keys, or reaches past its public API", () => {
  const insides = /bull:|:lock\b|goalsQueueKey|\.toKey\(|getBackend|lockManager|protected override|bullmq\/dist/;
  const files = [...TYPESCRIPT, ...[...LUA].map(([path, text]) => [`store/${path}`, text])];
  const knowing = files.filter(([, text]) => insides.test(text)).map(([path]) => path);

  expect(knowing).toContain('store/bullmq/queue-worker.ts');
  expect(knowing.filter((path) => !path.startsWith('store/bullmq/'))).toEqual([]);
});
