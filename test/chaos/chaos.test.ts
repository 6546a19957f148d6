import { execFile } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';

const LIMIT_MS = 600_000;

function chaos(flags) {
  return new Promise((resolve) => {
    const child = execFile('node_modules/.bin/jiti', ['test/chaos/main.ts', ...flags.split(' ')], (error, out, err) =>
      resolve({ code: error?.code ?? 0, output: out + err }),
    );
    onTestFinished(() => void child.kill());
  });
}

test('under every kind of fault, nothing is lost and nothing is doubled', { timeout: LIMIT_MS }, async () => {
  const { code, output } = await chaos('--seed 1 --steps 1500 --faults 1');

  expect(code, output).toBe(0);
  expect(output).toMatch(/1 {2}failed \(crash_loop\)/);
  expect(output).toContain('Seed 1 passed');
});

test('with no waits for the replica, the checks catch what an abrupt fail-over loses', {
  timeout: LIMIT_MS,
}, async () => {
  const { code, output } = await chaos('--seed 1 --steps 300 --faults 1 --only redis-abrupt-fail-over --no-confirm');

  expect(output).toContain('FAILED  no accepted goal was lost');
  expect(output).toContain('FAILED  each accepted message reached its run');
  expect(code).toBe(1);
});

test('with the fence off, the checks catch a step that is committed twice', { timeout: LIMIT_MS }, async () => {
  const { code, output } = await chaos('--seed 1 --steps 300 --faults 2 --only freeze-before-commit --no-fence');

  expect(output).toContain('FAILED  each step was committed once');
  expect(code).toBe(1);
});
