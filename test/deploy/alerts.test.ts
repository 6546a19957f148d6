import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { startServer } from '../../src/server/index.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { needProgram } from '../support/programs.ts';
import { scratchFolder } from '../support/scratch.ts';

const read = (path) => readFileSync(path, 'utf8');
const alerts = parse(read('deploy/prometheus/alerts.yml')).groups.flatMap(({ rules }) => rules);
const scalingQuery = parse(read('deploy/kubernetes/scaling.yaml')).spec.triggers[0].metadata.query;
const runbook = read('docs/runbook.md');

function promtool(context, ...args) {
  const { status, stdout, stderr } = spawnSync(needProgram('promtool', context), args);
  expect(status, `${stdout}${stderr}`).toBe(0);
}

test('every alert is quiet when it should be, and fires when it should', (context) => {
  promtool(context, 'check', 'rules', 'deploy/prometheus/alerts.yml');
  promtool(context, 'test', 'rules', 'deploy/prometheus/alerts.test.yml');
  for (const { alert } of alerts) expect(read('deploy/prometheus/alerts.test.yml')).toContain(`alertname: ${alert}\n`);
});

test('scaling counts a queue once however many servers report it, and not while it is held', (context) => {
  const input_series = Object.entries({
    'stepherd_queue_depth{agent="a",instance="1"}': '40',
    'stepherd_queue_depth{agent="a",instance="2"}': '40',
    'stepherd_queue_depth{agent="b",instance="1"}': '500',
    'stepherd_agent_held{agent="b",instance="1"}': '1',
  }).map(([series, values]) => ({ series, values }));
  const promql_expr_test = [{ expr: scalingQuery, eval_time: '0m', exp_samples: [{ labels: '{}', value: 40 }] }];
  const tests = [{ interval: '1m', input_series, promql_expr_test }];
  promtool(context, 'test', 'rules', join(scratchFolder({ 'test.yml': JSON.stringify({ tests }) }), 'test.yml'));
});

test('alerts and scaling name only metrics that a server exports', async () => {
  const token = 'metrics-token-of-the-test';
  const server = await startServer({
    fleet: await fleetOf({ agents: [agentWith()] }),
    port: 0,
    tokens: { metrics: token },
  });
  onTestFinished(() => server.close());
  const exported = await (
    await fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${token}` } })
  ).text();

  for (const query of [scalingQuery, ...alerts.map(({ expr }) => expr)]) {
    for (const name of query.match(/stepherd_\w+/g)) expect(exported).toContain(`# TYPE ${name} `);
  }
});

test('the runbook has a section for each alert, which the alert links to', () => {
  expect(runbook.match(/(?<=^### )Stepherd\w+/gm)).toEqual(alerts.map(({ alert }) => alert));
  for (const { alert, annotations } of alerts)
    expect(annotations.runbook).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
});

test('the runbook has a row for each reason of a dead letter', () => {
  const codes = (path, union) => union.exec(read(path))[1].match(/(?<=')\w+(?=')/g);
  const notFailures = ['end_turn', 'ending_tool', 'escalation', 'cancelled', 'refusal'];
  const reasons = [
    ...codes('src/run/run.ts', /type EndReason =(.*?);/s).filter((reason) => !notFailures.includes(reason)),
    ...codes('src/store/runs/rejected-goals.ts', /^ {2}reason: ('.*?);/ms),
    'webhook_failed',
  ];
  expect(runbook.match(/(?<=^\| `)\w+(?=` \|)/gm).sort()).toEqual(reasons.sort());
});
