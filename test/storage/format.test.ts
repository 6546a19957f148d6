import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { resultsOf } from '../backlogs/rows.ts';
import { fleetOf } from '../support/fleet.ts';
import { restore } from './keys.mjs';
import { agentsOf, OTHER_WAITS, STATES, SUMMARY, script } from './scene.mjs';

async function receiver() {
  const heard = [];
  const server = createServer(async (request, response) => {
    heard.push((await json(request)).run.id);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return {
    heard,
    webhook: { url: `http://127.0.0.1:${server.address().port}`, secret: `whsec_${btoa('k'.repeat(32))}` },
  };
}

test.for([1, 2])('a store of format %i is read, and each of its live runs is carried to its end', async (format) => {
  const executed = [];
  const { helper, later, deployed } = agentsOf(
    (tool, run) => executed.push(`${tool} ${run.replace(/~.*/, '')}`),
    'Reworded since.',
  );
  const fleet = await fleetOf({ agents: [helper, later, deployed], script, workers: 0 });
  await restore(fleet.store.redis, JSON.parse(readFileSync(new URL(`format-${format}.json`, import.meta.url), 'utf8')));

  for (const [id, [status, reason]] of Object.entries(STATES)) {
    expect(await fleet.get(id)).toMatchObject({ status, reason });
  }
  const { items: runs } = await fleet.list({ limit: 100 });
  for (const { id } of runs) expect((await fleet.timeline(id)).events[0].type).toBe('goal');
  expect(runs.map(({ reason }) => reason)).toEqual(expect.arrayContaining(OTHER_WAITS));
  expect(JSON.stringify(await fleet.timeline('summarised'))).toContain(SUMMARY);
  expect(await fleet.calls('completed')).toMatchObject([{ tool: 'refund', result: 'ok' }]);
  expect((await fleet.timeline('mid-step')).open.calls).toMatchObject([{ tool: 'ship' }]);
  expect((await fleet.deadLetters.list()).items.map(({ kind }) => kind)).toEqual(['webhook', 'goal', 'run']);
  expect(await fleet.backlogs.get('march')).toMatchObject({ status: 'paused', rows: { total: 7, notStarted: 2 } });

  const { heard, webhook } = await receiver();
  await fleet.startWorker({ webhook, lockMs: 1500 });
  await fleet.deadLetters.redrive({ reason: 'webhook_failed' });
  await fleet.redrive('failed');
  await fleet.backlogs.resume('march');
  await fleet.backlogs.resume('april', { maxUsd: 10 });
  await fleet.approve('approval', (await fleet.get('approval')).pending[0].callId);
  for (const id of ['outcome_unknown', 'mid-step']) {
    await fleet.resolve(id, (await fleet.wait(id)).pending[0].callId, { happened: true });
  }
  await fleet.run('refund');

  for (const { id } of runs.filter(({ status }) => ['queued', 'running', 'waiting', 'failed'].includes(status))) {
    expect(await fleet.wait(id, { until: 'ended' })).toMatchObject({ id, status: 'completed', output: 'Done.' });
  }
  await fleet.backlogs.wait('march');
  expect((await resultsOf(fleet)).map(({ output }) => output)).toEqual(Array(7).fill('Done.'));
  expect(executed.sort()).toEqual(['pay approval', 'pay tool_elsewhere', 'scan scanning', 'scan tool_limit']);
  await expect.poll(() => heard).toEqual(expect.arrayContaining(['unheard', 'cancelled']));
});
