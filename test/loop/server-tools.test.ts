import { existsSync, readFileSync } from 'node:fs';
import { defineAgent } from 'stepherd';
import { raw, replay, reply, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { play } from './setup.ts';

const RECORDED = new URL('../../../shared/recorded/', import.meta.url);
const SEARCH = { type: 'web_search_20260318', name: 'web_search', max_uses: 20 };
const CALL = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'tides' } };
const RESULT = { type: 'web_search_tool_result', tool_use_id: CALL.id, content: [] };
const PAUSE = reply({ content: [CALL], stopReason: 'pause_turn' });
const MIXED = reply({ content: [CALL, { type: 'tool_use', name: 'look', input: {} }] });
const blocksSent = ({ body }) => body.messages.flatMap(({ content }) => content);
const wasClosed = (request) => blocksSent(request).some(({ content }) => content?.error_code === 'unavailable');

test('a server tool is sent as it was written, and a spread agent keeps it', () => {
  const agent = agentWith([SEARCH]);
  expect(agent.prompt.tools).toEqual([SEARCH]);
  expect(defineAgent({ ...agent, name: 'other' }).prompt).toEqual(agent.prompt);
  expect(defineAgent({ ...agent, tools: [] }).prompt.tools).toEqual([]);
  expect(() => agentWith([SEARCH, spyTool('web_search', 'read')])).toThrow('also named');
  expect(() => agentWith([{ type: 'bash_20250124', name: 'bash' }])).toThrow('web_search, web_fetch or code_execution');
});

test('a recorded search that pauses is continued whole, and its searches are priced', async ({ skip }) => {
  skip(!existsSync(RECORDED), 'There are no recordings in ../shared/recorded');
  const bodies = ['pause-turn.sse', 'pause-turn-continued.sse'].map((name) =>
    readFileSync(new URL(name, RECORDED), 'utf8'),
  );
  const script = ({ step }) => raw({ body: bodies[step - 1] });
  const agent = { model: 'claude-haiku-4-5', price: { input: 0, output: 0 } };
  const { run, requests } = await play([SEARCH], script, { agent });

  expect(run).toMatchObject({ status: 'completed', steps: 2, costUsd: 0.15 });
  expect(requests).toHaveLength(2);
  expect(blocksSent(requests[1]).at(-1).type).toBe('server_tool_use');
});

test('a container goes with later requests, follow-ups included, until it expires', async () => {
  const inContainer = (id, ms) =>
    replay({
      model: 'claude-opus-5-6',
      content: [{ type: 'text', text: id }],
      stop_reason: 'end_turn',
      usage: { input_tokens: 1, output_tokens: 1 },
      container: { id, expires_at: new Date(Date.now() + ms).toISOString() },
    });
  const script = [inContainer('c_1', 3_600_000), say('Same.'), inContainer('c_2', -1), say('New.')];
  const { fleet, run } = await play([{ type: 'code_execution_20260521', name: 'code_execution' }], script);
  for (const text of ['One', 'Two', 'Three']) {
    await fleet.send(run.id, text);
    await fleet.wait(run.id);
  }
  expect(fleet.claude.requests.map(({ body }) => body.container)).toEqual([undefined, 'c_1', 'c_1', undefined]);
});

test.each([
  ['a pause', PAUSE],
  ['one of our calls', MIXED],
])('a run stopped at %s, with a server call open, gets its last turn and a follow-up', async (_, turn) => {
  const script = ({ step, lastTurn }) => (step === 1 ? turn : say(lastTurn ? 'Unfinished.' : 'Done.'));
  const { fleet, run } = await play([SEARCH, spyTool('look', 'read')], script, { agent: { maxSteps: 1 } });
  expect(run).toMatchObject({ reason: 'max_steps', unresolved: 'Unfinished.' });

  await fleet.send(run.id, 'Just answer');
  expect(await fleet.wait(run.id)).toMatchObject({ output: 'Done.' });
  expect(fleet.claude.requests.map(wasClosed)).toEqual([false, true, true]);
});

test('a follow-up to a live run waits for the open server call', async () => {
  const { opened, open } = gate();
  const look = spyTool('look', 'read', () => opened);
  const script = [MIXED, reply({ content: [RESULT, { type: 'text', text: 'High.' }] }), say('Low.')];
  const fleet = await fleetOf({ agents: [agentWith([SEARCH, look])], script });
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Tides?' });
  await expect.poll(() => look.execute).toHaveBeenCalled();
  await fleet.send(id, 'And tomorrow?');
  open('ok');

  expect(await fleet.wait(id)).toMatchObject({ output: 'Low.' });
  expect(fleet.claude.requests.some(wasClosed)).toBe(false);
});

test('a run cancelled in a pause takes a follow-up', async () => {
  const script = ({ step }) => [PAUSE, slow(say('Never.'), 60_000), say('Stopped.')][step - 1];
  const fleet = await fleetOf({ agents: [agentWith([SEARCH])], script });
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Tides?' });
  await expect.poll(() => fleet.claude.requests).toHaveLength(2);
  await fleet.cancel(id);
  await fleet.wait(id);
  await fleet.send(id, 'Do not search');

  expect(await fleet.wait(id)).toMatchObject({ output: 'Stopped.' });
});
