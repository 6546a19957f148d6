import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcpTools } from 'stepherd/mcp';
import { callTool, callTools, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { play } from '../loop/setup.ts';
import { scratchFolder } from '../support/scratch.ts';
import { direct, everythingOverHttp, isAlive, ODD, official, toolsOf } from './servers.ts';

test('with no effect stated each call runs, under our checks, and an error is an answer', async () => {
  const folder = scratchFolder({ note: 'old' });
  const path = join(folder, 'note');
  const checks = { write_file: { needsApproval: true }, move_file: { authorize: () => false } };
  const tools = await toolsOf({ ...official('filesystem', folder), prefix: 'fs_', checks });
  const read = ['fs_read_text_file', { path }];
  const { fleet, run } = await play(tools, [
    callTools(read, ['fs_write_file', { path, content: 'new' }], read),
    callTools(
      ['fs_read_text_file', { path: join(folder, 'none') }],
      ['fs_read_text_file', { head: 'one' }],
      ['fs_move_file', { source: path, destination: `${path}2` }],
    ),
    say('Done.'),
  ]);
  expect([run.reason, readFileSync(path, 'utf8')]).toEqual(['approval', 'old']);
  await fleet.approve(run.id, run.pending[0].callId, { by: 'ops' });

  expect(await fleet.wait(run.id)).toMatchObject({ status: 'completed' });
  expect(await fleet.calls(run.id)).toMatchObject([
    { shown: 'old' },
    { tool: 'fs_write_file' },
    { shown: 'new' },
    { error: { code: 'mcp_error', message: expect.stringContaining('ENOENT') } },
    { error: { code: 'invalid_input', fields: ['path', 'head'] } },
    { error: { code: 'unauthorized' } },
  ]);
});

test('images and resources become content, hints can be trusted, and a child gets no secret', async () => {
  vi.stubEnv('PAYMENTS_KEY', 'classified');
  onTestFinished(() => void vi.unstubAllEnvs());
  const options = { env: { GIVEN: 'yes' }, trustHints: true, effects: { echo: 'once' } };
  const tools = await toolsOf({ ...official('everything'), ...options });
  const { seen } = await play(tools, [
    callTools(
      ['get-env'],
      ['get-tiny-image'],
      ['get-resource-reference', { resourceType: 'Blob' }],
      ['get-resource-links'],
    ),
    say('Done.'),
  ]);

  expect(Object.fromEntries(tools.map(({ name, effect }) => [name, effect]))).toMatchObject({
    echo: 'once',
    'get-sum': 'read',
  });
  expect(seen[0]).toContain('GIVEN');
  expect(seen[0]).not.toContain('classified');
  expect(seen[1]).toContainEqual({ type: 'image', source: expect.objectContaining({ media_type: 'image/png' }) });
  expect(seen[2]).toMatch(/\[Resource demo:.*\]\nResource 1/);
  expect(seen[3]).toContain('[Resource demo:');
});

test('odd names and schemas reach the API in a form that it accepts, and the server in its own', async () => {
  const [tool] = await toolsOf({ ...ODD, only: ['geo.find'] });
  const { properties, definitions } = tool.spec.input_schema;
  const [filter] = Object.keys(properties);
  const { calls } = await play([tool], [callTools([tool.name, { [filter]: 'a' }], [tool.name, {}]), say('Done.')]);

  expect(tool.name).toMatch(/^geo_find_/);
  expect(definitions.pair).toEqual({ type: 'array', prefixItems: [{ type: 'number' }, { type: 'number' }] });
  expect(calls).toMatchObject([{ shown: '{"$filter":"a"}' }, { error: { code: 'invalid_input' } }]);
});

test('a call that is cut off waits for a person, and the server is started again', async () => {
  const { fleet, run } = await play(await toolsOf(ODD), [callTool('die'), callTool('pid'), say('Done.')]);
  expect(run.reason).toBe('outcome_unknown');
  await fleet.resolve(run.id, run.pending[0].callId, { happened: true, by: 'ops' });
  await fleet.wait(run.id);
  expect((await fleet.calls(run.id))[1].shown).toMatch(/^\d+$/);
});

test('a server that hangs is killed and replaced, and closing is final', async () => {
  const tools = await toolsOf(ODD);
  const first = await direct(tools, 'pid');
  await expect(direct(tools, 'hang', {}, AbortSignal.timeout(100))).rejects.toThrow();
  const second = await direct(tools, 'pid');
  expect(second).not.toBe(first);

  await tools.close();
  await expect.poll(() => [first, second].filter(isAlive)).toEqual([]);
  await expect(direct(tools, 'pid')).rejects.toMatchObject({ code: 'mcp_unavailable' });
});

test('over HTTP, a server that is down means that nothing happened, and one that is back is used', async () => {
  const server = await everythingOverHttp();
  const tools = await toolsOf({ url: server.url, only: ['echo'] });
  expect(await direct(tools, 'echo', { message: 'one' })).toBe('Echo: one');
  await server.kill();

  const { fleet, calls } = await play(tools, [callTool('echo', { message: 'two' }), say('Done.')]);
  expect(calls).toMatchObject([{ error: { code: 'mcp_unavailable' } }]);

  await everythingOverHttp(server.port);
  expect(await fleet.calls((await fleet.run('Again')).id)).toMatchObject([{ shown: 'Echo: two' }]);
});

test.each([
  [{}, /give a "command" or a "url"/],
  [{ command: 'no-such-mcp-server' }, /"no-such-mcp-server" did not answer \(.*ENOENT/],
  [{ ...ODD, checks: { pid: { authorise: () => false } } }, /authorise/],
  [{ ...ODD, checks: { pdi: { needsApproval: true } } }, /no tool "pdi": choose from geo.find, pid/],
])('a mistake in the options is named (%#)', async (options, message) => {
  await expect(mcpTools(options)).rejects.toThrow(message);
});
