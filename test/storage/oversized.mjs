/** Goals with ten times each stated limit. */
export const OVERSIZED = {
  goal: () => ({ goal: 'x'.repeat(100 * 2 ** 20) }),
  context: () => ({ goal: 'Hello', context: { notes: 'x'.repeat(2560 * 1024) } }),
  nesting: () => ({ goal: JSON.parse('['.repeat(1000) + ']'.repeat(1000)) }),
  id: () => ({ goal: 'Hello', id: 'x'.repeat(2560) }),
};
