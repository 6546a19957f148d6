import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { projectOf } from '../docs/examples.ts';
import { apiOf } from '../server/api-setup.ts';
import { fleetOf, spyTool } from '../support/fleet.ts';
import { childrenOf, family, familyFleet } from './setup.ts';

test('show, the pages and the API draw the tree, a summary, and a pending call once', async () => {
  const tools = [spyTool('look', 'read'), spyTool('pay', 'once', undefined, { needsApproval: true })];
  const fleet = await familyFleet(family(tools), ['a'], ({ body, lastTurn }) => {
    if (lastTurn) return say('I have <b>looked</b>.');
    return [callTool('look'), callTool('pay'), fail(400, { message: 'prompt is too long' })][body.messages.length - 1];
  });
  await fleet.run('Go', { id: 'top' });
  const [{ id }] = await childrenOf(fleet, 'top');
  const { ask, producer } = await apiOf(fleet);
  const { cli } = await projectWith({ env: { REDIS_URL: fleet.redisUrl } });
  const read = async (path) => (await ask(path)).text();

  const [parent, child] = await Promise.all([cli(['show', 'top']), cli(['show', id])]);
  expect(parent.stdout).toMatch(new RegExp(`\ntop .*\\$.*\n└─ ${id} +waiting \\(approval\\) +2 steps · \\$`));
  expect(parent.stdout).toContain(`of the sub-agent ${id}`);
  expect(child.stdout).toMatch(/Parent +top.*\nSummary .*I have <b>looked/s);
  const [parentPage, childPage] = await Promise.all([read('/runs/top'), read(`/runs/${id}`)]);
  expect(parentPage).toMatch(new RegExp(`id="tree".*href="/runs/${id}".*\\$`, 's'));
  expect(childPage).toMatch(/href="\/runs\/top".*<h3>Summary<.*I have &lt;b&gt;looked/s);
  expect(child.stdout + childPage).not.toMatch(/reply dropped|dropped:/);
  expect((await read('/inbox')).match(/needs approval/g)).toHaveLength(1);
  expect((await producer('GET /v1/runs/top/tree')).body).toMatchObject({
    run: { pending: [{ runId: id }] },
    children: [{ run: { id, parentId: 'top' }, children: [] }],
  });
});

test("the manual's editor hands each claim to its checker", async () => {
  const project = await projectOf('docs/sub-agents.md');
  const script = ({ goal, step, results }) => {
    if (goal !== 'A draft') return say({ holds: false, why: 'It boils at 100.' });
    return step === 1 ? callTool('checker', { goal: 'Water boils at 90.' }) : say(results[0].text);
  };
  const fleet = await fleetOf({ agents: [await project.load('jobs/editor.ts')], script });

  expect(JSON.parse((await fleet.run('A draft')).output)).toEqual({ holds: false, why: 'It boils at 100.' });
});
