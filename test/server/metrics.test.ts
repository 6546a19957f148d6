import { readFileSync } from 'node:fs';
import { ToolError } from 'stepherd';
import { callTool, callTools, fail, once, rateLimited, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { boardFleet, serve } from './setup.ts';

const AGENT = 'agent="helper"';
const MODEL = 'model="claude-opus-5-6"';

/** The samples, by name and labels as they are written. */
async function scrape({ ask }) {
  const lines = (await (await ask('/metrics')).text()).split('\n').filter((line) => /^\w/.test(line));
  return Object.fromEntries(
    lines.map((line) => /^stepherd_(.*) (\S+)$/.exec(line)).map(([, series, value]) => [series, Number(value)]),
  );
}

test("the metrics token opens /metrics and nothing else, and only the operator's does so too", async () => {
  const { send, tokens } = await serve(await boardFleet({ workers: 0 }));
  const as = (role, path) => send(path, { headers: { authorization: `Bearer ${tokens[role]}` } });

  expect((await send('/metrics')).status).toBe(401);
  for (const role of ['producer', 'approver']) expect((await as(role, '/metrics')).status).toBe(403);
  for (const role of ['metrics', 'operator'])
    expect((await as(role, '/metrics')).headers.get('content-type')).toMatch(/^text\/plain;.*version=0\.0\.4/);
  for (const path of ['/', '/board/api/queues']) expect((await as('metrics', path)).status).toBe(403);
});

test("any server gives the sum of every worker's work, with no run's id or model's text in a label", async () => {
  const refuse = () => Promise.reject(new ToolError('no', 'No.'));
  const agents = [agentWith([spyTool('look', 'read'), spyTool('pay', 'once', refuse)])];
  const calls = callTools(['look'], ['pay'], ['made_up_secret']);
  const script = ({ goal, step }) => (goal === 'fail' ? fail(400) : step === 1 ? calls : say('Done.'));
  const fleet = await fleetOf({ agents, script, workers: 2 });
  const runs = await Promise.all(['a', 'b', 'c', 'fail'].map((goal) => fleet.run(goal, { id: `secret-${goal}` })));
  const [one, other] = [await serve(fleet), await serve(fleet)];
  const ofRuns = (read) => runs.reduce((sum, run) => sum + read(run), 0);

  await expect
    .poll(() => scrape(one))
    .toMatchObject({
      [`steps_total{${AGENT},${MODEL}}`]: 6,
      [`tokens_total{${AGENT},type="output",${MODEL}}`]: ofRuns(({ usage }) => usage.output_tokens),
      [`tokens_total{${AGENT},type="input",${MODEL}}`]: ofRuns(({ usage }) => usage.input_tokens),
      [`cost_usd_total{${AGENT},${MODEL}}`]: expect.closeTo(
        ofRuns((run) => run.costUsd),
        9,
      ),
      [`tool_calls_total{${AGENT},tool="look"}`]: 3,
      [`tool_errors_total{${AGENT},tool="look"}`]: 0,
      [`tool_errors_total{${AGENT},tool="pay"}`]: 3,
      [`tool_errors_total{${AGENT},tool="(unknown)"}`]: 3,
      [`tool_duration_seconds_bucket{${AGENT},tool="look",le="120"}`]: 3,
      [`tool_duration_seconds_bucket{${AGENT},tool="look",le="+Inf"}`]: 3,
      [`tool_duration_seconds_count{${AGENT},tool="look"}`]: 3,
      [`outcomes_total{${AGENT},status="completed",reason="end_turn"}`]: 3,
      [`outcomes_total{${AGENT},status="failed",reason="request_rejected"}`]: 1,
      [`runs{${AGENT},status="completed"}`]: 3,
      [`agent_dead_letters{${AGENT}}`]: 1,
      dead_letters: 1,
      workers: 2,
    });
  expect(await scrape(other)).toEqual(await scrape(one));
  expect(await (await one.ask('/metrics')).text()).not.toContain('secret');
});

test('a 429 is counted, and shows its agent as held', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [once(rateLimited(600)), say('Done.')] });
  const server = await serve(fleet);

  await fleet.enqueue({ agent: 'helper', goal: 'Hello' });

  await expect
    .poll(() => scrape(server))
    .toMatchObject({ [`rate_limits_total{${AGENT},${MODEL}}`]: 1, [`agent_held{${AGENT}}`]: 1 });
});

test("the oldest wait is a new goal's, though a later continuation is ahead of it", async () => {
  const { opened, open } = gate();
  const look = spyTool('look', 'idempotent', () => opened);
  const fleet = await fleetOf({
    agents: [agentWith([look])],
    script: [callTool('look'), say('Done.')],
    concurrency: 1,
  });
  const server = await serve(fleet);
  await fleet.enqueue({ agent: 'helper', goal: 'Started' });
  await expect.poll(() => look.execute).toHaveBeenCalled();
  await fleet.enqueue({ agent: 'helper', goal: 'New' });
  const closed = fleet.workers[0].close();
  open();
  await closed;
  const queue = fleet.store.queue('helper');
  const [job] = await queue.getPrioritized();
  await fleet.store.redis.hincrby(queue.toKey(job.id), 'timestamp', -3_600_000);
  await fleet.pause('helper');

  const samples = await scrape(server);

  expect(samples).toMatchObject({ [`queue_depth{${AGENT}}`]: 2, [`agent_paused{${AGENT}}`]: 1, workers: 0 });
  expect(samples[`queue_oldest_wait_seconds{${AGENT}}`]).toBeGreaterThanOrEqual(3600);
});

test('a run that waits for a person is not in the queue, and its cancel is an outcome', async () => {
  const pay = spyTool('pay', 'once', undefined, { needsApproval: () => true });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script: [callTool('pay')] });
  const server = await serve(fleet);
  const { id } = await fleet.run('Pay');

  expect(await scrape(server)).toMatchObject({
    [`runs_waiting{${AGENT},reason="approval"}`]: 1,
    [`queue_depth{${AGENT}}`]: 0,
    [`queue_oldest_wait_seconds{${AGENT}}`]: 0,
  });
  await fleet.cancel(id);
  expect(await scrape(server)).toMatchObject({ [`outcomes_total{${AGENT},status="cancelled",reason="cancelled"}`]: 1 });
});

test('the manual lists exactly the metrics that are served', async () => {
  const { ask } = await serve(await boardFleet({ workers: 0 }));
  const names = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name).sort();
  const manual = readFileSync(new URL('../../docs/monitoring.md', import.meta.url), 'utf8');

  expect(names(manual, /^\| `(stepherd_\w+)`/gm)).toEqual(
    names(await (await ask('/metrics')).text(), /^# TYPE (\w+)/gm),
  );
});
