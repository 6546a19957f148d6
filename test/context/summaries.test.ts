import { callTool, fail, reply, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { billOf, words } from '../backlogs/rows.ts';
import { stepsOf } from '../loop/setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const TOO_LONG = fail(400, { message: 'prompt is too long' });
const isSummary = ({ body }) => body.tool_choice?.type === 'none';
const textOf = ({ body }) => JSON.stringify(body.messages);

/** Serves `turns` in order, whatever the transcript, and a summary when asked for one. */
async function fleetPlaying(tools, turns, { window, agent } = {}) {
  const left = [...turns];
  const script = ({ lastTurn }) => (lastTurn ? say('So far, so good.') : (left.shift() ?? say('Done.')));
  const options = { agents: [agentWith(tools, agent)], script, claude: { contextWindow: window } };
  return fleetOf(options, { expectRejections: window !== undefined });
}

const summariesOf = async (fleet, run) => (await stepsOf(fleet, run)).flatMap(({ summary }) => summary ?? []);

test('near the limit, a run goes on from its goal, a summary and its writes, with no earlier thinking', async () => {
  const tools = [spyTool('pay', 'once', () => 'paid'), spyTool('look', 'read')];
  const nearlyFull = { ...callTool('look'), usage: { input_tokens: 900_000 } };
  const turns = [callTool('pay', { cents: 49 }), nearlyFull, callTool('pay', { cents: 49 })];
  const fleet = await fleetPlaying(tools, turns, { agent: { maxUsd: 100 } });

  const run = await fleet.run('Help me');

  const requests = fleet.claude.requests.filter(({ probe }) => !probe);
  expect(run).toMatchObject({ status: 'completed', steps: 4 });
  expect(requests.map(isSummary)).toEqual([false, false, true, false, false]);
  expect(requests[2].body.tools).toEqual(requests[0].body.tools);
  expect(textOf(requests[1])).toContain('"thinking"');
  expect(requests[3].body.messages).toMatchObject([
    { role: 'user', content: [{ text: 'Help me' }] },
    { role: 'user', content: [{ text: expect.stringMatching(/So far, so good.*- pay \{"cents":49\}/s) }] },
  ]);
  expect(await fleet.calls(run.id)).toMatchObject([{ result: 'paid' }, { tool: 'look' }, { replayed: true }]);
  expect(tools[0].execute).toHaveBeenCalledOnce();
});

const times = (count, turn) => Array.from({ length: count }, (_, n) => turn(n));
const talking = (n, text) => reply({ content: [{ type: 'text', text }, ...callTool('look', { n }).content] });

test.for([
  ['its results', times(12, (n) => callTool('look', { n, tokens: 900 }))],
  ['one huge result', [callTool('look', { tokens: 24_000 })]],
  ['its own text', times(8, (n) => talking(n, words(1500)))],
  ['its inputs', times(8, (n) => callTool('look', { n, text: '語'.repeat(2000) }))],
  ['many small steps', times(40, (n) => callTool('look', { n })), 1200],
])('a run whose window is outgrown by %s is refused only once', async ([, turns, window = 4000]) => {
  const look = spyTool('look', 'read', ({ tokens = 1 }) => words(tokens));
  const fleet = await fleetPlaying([look], turns, { window });

  const run = await fleet.run('Help me');

  expect(run).toMatchObject({ status: 'completed', steps: turns.length + 1 });
  expect(await summariesOf(fleet, run)).not.toEqual([]);
  expect(fleet.claude.rejected).toEqual([expect.stringContaining('prompt is too long')]);
  expect(await fleet.calls(run.id)).toHaveLength(turns.length);
});

test('a transcript that ends in an open server call is summarised, with what the server had found', async () => {
  const search = (id) => ({ type: 'server_tool_use', id, name: 'web_search', input: { query: 'tides' } });
  const page = { type: 'web_search_result', url: 'https://example.com', title: 'Tide table', encrypted_content: 'x' };
  const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [page] };
  const paused = reply({ content: [search('srvtoolu_1'), found, search('srvtoolu_2')], stopReason: 'pause_turn' });
  const fleet = await fleetPlaying([spyTool('look', 'read')], [paused, TOO_LONG]);

  expect(await fleet.run('Help me')).toMatchObject({ status: 'completed', output: 'Done.' });
  expect(textOf(fleet.claude.requests.find(isSummary))).toContain('Tide table');
});

test('repeats are counted across a summary', async () => {
  const look = callTool('look');
  const full = reply({ content: 'And', stopReason: 'model_context_window_exceeded' });
  const fleet = await fleetPlaying([spyTool('look', 'read')], [look, look, full, look, look, look]);

  const run = await fleet.run('Help me');

  expect(run).toMatchObject({ reason: 'repeated_calls', steps: 5 });
  expect(await summariesOf(fleet, run)).toHaveLength(1);
});

test('follow-ups outlast every summary', async () => {
  const fleet = await fleetPlaying([spyTool('look', 'read')], [say('Hello.'), TOO_LONG, callTool('look'), TOO_LONG]);
  const { id } = await fleet.run('Help me');

  await fleet.send(id, 'In French, please.');

  expect(await summariesOf(fleet, await fleet.wait(id))).toHaveLength(2);
  expect(textOf(fleet.claude.requests.at(-1)).match(/In French, please/g)).toHaveLength(1);
});

test('a summary that the dollar limit cannot cover is not asked for', async () => {
  const turns = [callTool('look'), { ...callTool('look', { again: true }), usage: { input_tokens: 10 } }, TOO_LONG];
  const look = spyTool('look', 'read', ({ again }) => words(again ? 1 : 5000));
  const fleet = await fleetPlaying([look], turns, { agent: { maxUsd: 0.14 } });

  expect(await fleet.run('Help me')).toMatchObject({ reason: 'max_usd', steps: 2 });
  expect(fleet.claude.requests.filter(isSummary)).toEqual([]);
  expect(billOf(fleet)).toBeLessThan(0.14);
});

test('a goal that does not fit by itself fails', async () => {
  const fleet = await fleetPlaying([], [], { window: 4000 });

  expect(await fleet.run(words(5000))).toMatchObject({ status: 'failed', reason: 'context_window' });
});
