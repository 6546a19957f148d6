import { expect, test } from 'vitest';
import { dollars, duration, plural } from '../../src/base/figures.ts';

test('a cost under a dollar keeps four places, and an unknown one is never shown as nothing', () => {
  expect([0, 0.0042, 1234.5, null].map(dollars)).toEqual(['$0.00', '$0.0042', '$1,234.50', 'price unknown']);
});

test('a duration takes the unit that suits it', () => {
  const durations = [40, 2000, 90_500, 600_000, 9_000_000, 259_200_000];
  expect(durations.map(duration)).toEqual(['40 ms', '2 s', '90.5 s', '10 min', '2.5 h', '3 days']);
});

test('only one of a thing is singular', () => {
  expect([0, 1, 2000].map((amount) => plural(amount, 'run'))).toEqual(['0 runs', '1 run', '2,000 runs']);
});
