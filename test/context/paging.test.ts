import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { play } from '../loop/setup.ts';
import { spyTool } from '../support/fleet.ts';

const TEXT = Array.from({ length: 18_000 }, (_, n) => `${n}😀 `).join('');

/** Follows each marker to the next page, and then asks for what is not there. */
function reader({ step, results: [last] }) {
  if (step === 1) return callTool('get', {}, { id: 'toolu_big' });
  if (last.isError) return say('Done.');
  const offset = Number(/offset (\d+)[^\n]*$/.exec(last.text)?.[1] ?? TEXT.length);
  return callTool('read_result', { callId: 'toolu_big', offset });
}

test.for([
  ['a result', spyTool('get', 'read', () => TEXT)],
  ['what toModel gave', spyTool('get', 'read', () => ({ TEXT, card: 'SECRET' }), { toModel: (all) => all.TEXT })],
])('read_result pages through the rest of %s, and no more', async ([, tool]) => {
  const { seen, calls, requests } = await play([tool], reader);

  const pages = seen.slice(0, -1).map((page) => page.slice(0, page.lastIndexOf('\n[')));
  expect(pages.length).toBeGreaterThan(2);
  expect(pages.join('') === TEXT).toBe(true);
  expect(calls.at(-1).error.code).toBe('past_the_end');
  expect(JSON.stringify(requests)).not.toContain('SECRET');
});

test('read_result shows nothing of a result that toModel failed on, or of a call that never was', async () => {
  const tool = spyTool('get', 'read', () => 'SECRET', { toModel: (result) => result.no.such });
  const read = (callId) => callTool('read_result', { callId });
  const script = [callTool('get', {}, { id: 'toolu_1' }), read('toolu_1'), read('toolu_2'), say('Done.')];

  const { seen, calls } = await play([tool], script);

  expect(seen.join('')).not.toContain('SECRET');
  expect(calls[2].error.code).toBe('no_such_result');
});
