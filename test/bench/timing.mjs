export async function timeMs(act) {
  const started = performance.now();
  await act();
  return performance.now() - started;
}

export function percentile(numbers, share) {
  return numbers.toSorted((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];
}

export const median = (numbers) => percentile(numbers, 0.5);

export const round = (number) => Number(number.toFixed(2));
