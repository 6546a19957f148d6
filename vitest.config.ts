import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      'stepherd/mcp': source('mcp/index.ts'),
      'stepherd/testing': source('testing/index.ts'),
      stepherd: source('index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    // Most tests wait on other processes, so more files than cores can run at once.
    maxWorkers: 4,
    // Loading the libraries again for each file would take longer than most files' tests.
    isolate: false,
    setupFiles: ['test/support/tidy.ts'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 20 } },
  },
});
