import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));

test('above the store, only the reader and a step that loads its own transcript read runs from Redis', () => {
  const importers = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.ts') && !path.startsWith('store/'))
    .filter((path) => readFileSync(join(SOURCE, path), 'utf8').includes('store/runs/reading.ts'));

  expect(importers.sort()).toEqual(['client/reader.ts', expect.stringMatching(/^worker\/step\//)]);
});
