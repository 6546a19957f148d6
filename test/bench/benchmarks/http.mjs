// Each server is a process of its own, with its own Redis, and this process is its clients.
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Queue } from 'bullmq';
import express from 'express';
import { Redis } from 'ioredis';
import { connect } from 'stepherd';
import { ROLES, startServer } from '../../../dist/server/index.js';
import { inLanes, inScene } from '../scene.mjs';
import { stores } from '../stores.mjs';
import { timeMs } from '../timing.mjs';
import { cpuMeter } from '../usage.mjs';

const [WARM_UP, GOALS, AT_ONCE, WAITERS] = [2000, 3000, 50, 2000];
const FILE = fileURLToPath(import.meta.url);
const TOKENS = Object.fromEntries(ROLES.map((role) => [role, `the-benchmark-${role}`]));
const GOAL = { agent: 'refund', goal: 'I was charged twice', context: { shop: 'harbour' } };

export const about = 'goals a second over HTTP beside a bare express route, and what waiting clients cost Redis';

export function run({ repeat = 3, ...limits }) {
  return inScene(limits, async (scene) => {
    const bare = await start('bare', scene);
    const stepherd = await start('stepherd', scene);
    await compare({ bare, stepherd }, repeat);
    await countConnections(stepherd, scene.signal);
  });
}

async function start(name, { own, fork, signal }) {
  const store = own(await stores.redis());
  const redis = own(new Redis(store.url), () => redis.disconnect());
  const server = fork(FILE, [name, store.url]);
  const [url] = await once(server, 'message', { signal });

  const agent = new Agent({ keepAlive: true });
  const headers = { authorization: `Bearer ${TOKENS.producer}`, 'content-type': 'application/json' };
  const send = async (path, body) => {
    const sending = request(url + path, { method: body ? 'POST' : 'GET', agent, headers, signal });
    const [response] = await once(sending.end(JSON.stringify(body)), 'response');
    if (response.statusCode >= 300) throw new Error(`${name} answered ${response.statusCode}`);
    return json(response);
  };
  return { pid: server.pid, redis, send };
}

async function compare(servers, repeat) {
  const trials = { bare: [], stepherd: [] };
  for (const server of Object.values(servers)) await post(server, WARM_UP);
  // In turn, so that a busy moment of the machine falls on both.
  for (let trial = 0; trial < repeat; trial += 1) {
    for (const [name, server] of Object.entries(servers)) trials[name].push(await post(server, GOALS));
  }
  const [bare, stepherd] = Object.values(trials).map(
    (all) => all.sort((a, b) => a['goals/s'] - b['goals/s'])[repeat >> 1],
  );
  console.table({ 'express and Queue.add': bare, 'POST /v1/runs': stepherd });
  console.log(`Ratio: ${(stepherd['goals/s'] / bare['goals/s']).toFixed(2)} (the target is 0.5)`);
}

async function post({ pid, send }, goals) {
  const cpuMs = cpuMeter(pid);
  const ms = await timeMs(() => inLanes(goals, AT_ONCE, () => send('/v1/runs', GOAL)));
  return {
    'goals/s': Math.round((1000 * goals) / ms),
    'server CPU, µs a goal': Math.round((1000 * cpuMs()) / goals),
  };
}

async function countConnections({ redis, send }, signal) {
  const connections = async () => (await redis.client('LIST')).trim().split('\n').length;
  const ids = [];
  while (ids.length < WAITERS) ids.push(...(await send('/v1/runs', Array(500).fill(GOAL))).map(({ run }) => run.id));
  const before = await connections();

  const waits = Promise.all(ids.map((id) => send(`/v1/runs/${id}?wait=600`)));
  while ((await redis.pubsub('CHANNELS', '*:status:*')).length < WAITERS) {
    await Promise.race([waits, sleep(100, undefined, { signal })]);
  }
  const added = (await connections()) - before;
  const cancelAll = async () => {
    for (const id of ids) await send(`/v1/runs/${id}/cancel`, {});
  };
  const [runs] = await Promise.all([waits, cancelAll()]);
  const told = runs.filter(({ status }) => status === 'cancelled').length;
  console.log(`${WAITERS} clients, each waiting on its own run, added ${added} to CLIENT LIST; ${told} heard it end.`);
}

const SERVERS = {
  async bare(redisUrl) {
    const queue = new Queue('goals', { connection: new Redis(redisUrl) });
    const app = express().post('/v1/runs', express.json(), async ({ body }, response) => {
      response.status(201).json({ id: (await queue.add('goal', body)).id });
    });
    const server = app.listen(0, '127.0.0.1');
    await once(server, 'listening');
    return `http://127.0.0.1:${server.address().port}`;
  },
  async stepherd(redisUrl) {
    return (await startServer({ fleet: await connect({ redisUrl }), port: 0, tokens: TOKENS })).url;
  },
};

if (process.argv[1] === FILE) {
  process.on('disconnect', () => process.exit());
  process.send(await SERVERS[process.argv[2]](process.argv[3]));
}
