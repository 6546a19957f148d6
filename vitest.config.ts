import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

// The longest first. Those that mostly wait come between those that mostly work.
const SLOW =
  `chaos/ compose. campaign. clicks-browser. batch-crashes. fleet/close. cli/run. batch-steps. demo/ batch-steering. tarball.
  default-lock. interleavings. durability. cli/backlog. kills. mcp/cli. cli/services.`.split(/\s+/);
const placeOf = ({ moduleId }) => [...SLOW, ''].findIndex((part) => moduleId.split('/test/').at(-1).includes(part));

/** Starts the slow files first, so that none is left to run alone at the end. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => placeOf(a) - placeOf(b));
  }
}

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
    maxWorkers: 5,
    // Loading the libraries again for each file would take longer than most files' tests.
    isolate: false,
    globalSetup: ['test/support/bundles.ts'],
    setupFiles: ['test/support/tidy.ts'],
    sequence: { sequencer: SlowFirst },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 20 } },
  },
});
