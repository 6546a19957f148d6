import type { RequestHandler } from 'express';
import { AggregatorRegistry } from 'prom-client';
import type { Fleet } from '../client/fleet.ts';
import type { FleetMetrics } from '../client/metrics.ts';
import { type Reading, TOOL_BOUNDS_MS } from '../store/fleet/meters.ts';

type Sample = Reading & { metricName?: string };
type Family = [name: string, help: string, values: Sample[]];

/** Answers Prometheus with the whole fleet's figures, read afresh from Redis. */
export function answerMetrics(fleet: Fleet): RequestHandler {
  return async (_request, response) => {
    const metrics = await fleet.metrics();
    const families = [
      ...typed('counter', counters(metrics)),
      ...typed('gauge', gauges(metrics)),
      ...typed('histogram', [toolDurations(metrics)]),
    ];
    // The figures were counted in Redis, so the aggregator is used only to put them in a registry that can print them.
    const registry = AggregatorRegistry.aggregate([families]);
    response.type(registry.contentType).send(await registry.metrics());
  };
}

function typed(type: string, families: Family[]): object[] {
  return families.map(([name, help, values]) => ({ name: `stepherd_${name}`, help, type, values, aggregator: 'sum' }));
}

function counters({ counters }: FleetMetrics): Family[] {
  return [
    ['steps_total', 'Replies of the model that were kept.', counters.steps],
    ['tokens_total', 'Tokens billed. The four types do not overlap.', counters.tokens],
    ['cost_usd_total', 'Dollars spent, where the price is known.', counters.usd],
    ['rate_limits_total', 'Requests that the API refused with a 429 for rate.', counters.rate_limits],
    ['tool_calls_total', 'Calls that were answered, with a result or an error.', counters.tool_calls],
    ['tool_errors_total', 'Calls that were answered with an error.', counters.tool_errors],
    ['outcomes_total', 'Times that a run ended.', counters.outcomes],
  ];
}

function gauges({ queues, status: { agents, workers, deadLetters, unclaimedGoals } }: FleetMetrics): Family[] {
  const byAgent = <Row extends { agent: string }>(rows: Row[], read: (row: Row) => number | boolean): Sample[] =>
    rows.map((row) => ({ labels: { agent: row.agent }, value: Number(read(row)) }));
  const split = (field: 'runs' | 'waiting', label: string): Sample[] =>
    agents.flatMap((row) =>
      Object.entries(row[field]).map(([name, value]) => ({ labels: { agent: row.agent, [label]: name }, value })),
    );
  return [
    ['queue_depth', 'Steps that are due, and wait for a worker.', byAgent(queues, (row) => row.depth)],
    ['queue_oldest_wait_seconds', 'The longest wait among them.', byAgent(queues, (row) => row.oldestWaitMs / 1000)],
    ['runs', 'Runs that are stored.', split('runs', 'status')],
    ['runs_waiting', 'Waiting runs, by what they wait for.', split('waiting', 'reason')],
    [
      'unclaimed_goals',
      'Jobs in the goals queue that are due and are not runs yet.',
      [{ labels: {}, value: unclaimedGoals }],
    ],
    ['dead_letters', 'Dead letters that are stored.', [{ labels: {}, value: deadLetters }]],
    ['workers', 'Live workers.', [{ labels: {}, value: workers.length }]],
    ['agent_workers', 'Live workers that serve the agent.', byAgent(agents, (row) => row.workers)],
    ['agent_dead_letters', "The agent's dead letters.", byAgent(agents, (row) => row.deadLetters)],
    ['agent_paused', '1 if the agent is paused.', byAgent(agents, (row) => row.paused)],
    ['agent_held', "1 if a worker cannot call the agent's model.", byAgent(agents, (row) => row.held !== null)],
  ];
}

function toolDurations({ counters }: FleetMetrics): Family {
  const name = 'tool_duration_seconds';
  const keyOf = ({ agent, tool }: Reading['labels'], bound: number): string => `${agent}|${tool}|${bound}`;
  const calls = new Map(counters.tool_times.map(({ labels, value }) => [keyOf(labels, Number(labels.within)), value]));
  const samples = counters.tool_ms.flatMap(({ labels, value: totalMs }): Sample[] => {
    const within = (ms: number): number =>
      TOOL_BOUNDS_MS.reduce((sum, bound) => sum + ((bound <= ms && calls.get(keyOf(labels, bound))) || 0), 0);
    const buckets = TOOL_BOUNDS_MS.map((ms) => ({
      metricName: `stepherd_${name}_bucket`,
      labels: { ...labels, le: Number.isFinite(ms) ? String(ms / 1000) : '+Inf' },
      value: within(ms),
    }));
    return [
      ...buckets,
      { metricName: `stepherd_${name}_sum`, labels, value: totalMs / 1000 },
      { metricName: `stepherd_${name}_count`, labels, value: within(Number.POSITIVE_INFINITY) },
    ];
  });
  return [name, 'How long calls ran, with their retries.', samples];
}
