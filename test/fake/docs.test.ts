import { readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { expect, test, vi } from 'vitest';
import * as testing from '../../src/testing/index.ts';
import { start } from './setup.ts';

const page = readFileSync(new URL('../../docs/testing.md', import.meta.url), 'utf8').split('## The fake Claude')[1];

test('the example of the fake prints what it says', async () => {
  const code = /```ts\n([\s\S]*?)```/.exec(page)[1].replace(/^import .*/gm, '');
  const scope = { ...testing, Anthropic, console: { log: vi.fn() } };
  await new Function(...Object.keys(scope), `return (async () => {${code}})()`)(...Object.values(scope));
  expect(scope.console.log).toHaveBeenCalledWith(JSON.parse(/\/\/ (.*)/.exec(code)[1]));
});

test('the turns shown as JSON make a script', async () => {
  const turns = page.match(/(?<=`)\{ "kind".*\}(?=`)/g).map((json) => JSON.parse(json));
  expect(turns).not.toEqual([]);
  await expect(start(turns)).resolves.toBeDefined();
});
