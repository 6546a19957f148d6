import { expect, test } from 'vitest';
import { SOURCES } from '../../src/store/lua/sources.ts';
import { cancelRun } from '../../src/store/runs/decisions.ts';
import { testScript } from '../support/lua.ts';
import { storesOfOneRedis } from '../support/stores.ts';
import { create } from './setup.ts';

const openStore = storesOfOneRedis();
const FAULTS = [
  ['lua', 'local _ = 1 + {}', 'arithmetic'],
  ['thrown', "error('no good')", 'no good'],
  ['redis', "redis.call('INCR', key('counts'))", 'WRONGTYPE'],
  ['runtime', "get(key('clock'), 'field')", 'WRONGTYPE'],
  ['tail-call', "do return redis.call('INCR', key('counts')) end", 'WRONGTYPE'],
];

async function messageOf(script) {
  const store = await openStore();
  await create(store);
  return script(store).catch(({ message }) => message);
}

test.each(FAULTS)("a %s error in an operation names the operation's file and line", async (name, line, why) => {
  const lua = `require('lib/ending')\n\n${line}\nreturn 1`;

  expect(await messageOf(testScript(name, lua))).toMatch(new RegExp(`${why}.*, at lua/test/${name}\\.lua:3\\)`));
});

test.each(FAULTS)("a %s error in a library names the library's file and line", async (name, line, why) => {
  testScript(`${name}-library`, `require('lib/runs')\nreturn { act = function()\n\n  ${line}\nend }`);
  const caller = testScript(`${name}-caller`, `require('test/${name}-library').act()\nrequire('lib/ending')`);

  expect(await messageOf(caller)).toMatch(new RegExp(`${why}.*, at lua/test/${name}-library\\.lua:4\\)`));
});

test("damaged data is reported at the line of the store's own Lua that read it", async () => {
  const store = await openStore();
  await store.redis.set(store.key('run:a'), 'of the wrong type');
  const line = SOURCES['lua/lib/runs.lua'].split('\n').findIndex((text) => text.includes("'HMGET'")) + 1;

  await expect(cancelRun(store, 'a', 'Stop.')).rejects.toThrow(`at lua/lib/runs.lua:${line})`);
});

test('a script that does not compile names its file and line', async () => {
  expect(await messageOf(testScript('syntax', "require('lib/runs')\nif then"))).toMatch(
    /at lua\/test\/syntax\.lua:2\)/,
  );
});
