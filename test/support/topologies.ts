/** Real Redis servers in the shapes that people run, on loopback. Nothing here needs vitest: call `close()`. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { findRedisProgram } from '../../src/local/program.ts';

const HOST = '127.0.0.1';

/**
 * One server. `config` is lines of redis.conf, or a function of the port that gives them. `admin` is a connection
 * over its unix socket. After `stop` (SIGKILL by default), `start` brings it back on the same port and files.
 */
export async function startNode({ config = [], password = '', program = undefined, args = [] } = {}) {
  const { command, env } = program ?? (await findRedisProgram({}));
  const folder = mkdtempSync(join(tmpdir(), 'node-'));
  const port = await freePort();
  const socket = join(folder, 's');
  const lines = [`port ${port}`, `bind ${HOST}`, `unixsocket ${socket}`, `dir ${folder}`];
  if (!args.includes('--sentinel')) lines.push('save ""', 'repl-diskless-sync-delay 0', `masterauth "${password}"`);
  if (password) lines.push(`requirepass "${password}"`);
  writeFileSync(join(folder, 'conf'), [...lines, ...(Array.isArray(config) ? config : config(port)), ''].join('\n'));

  const admin = new Redis({ path: socket, password, maxRetriesPerRequest: null, retryStrategy: () => 20 });
  admin.on('error', () => {});
  let child;
  let exited;
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);

  const node = {
    port,
    admin,
    url: `redis://${password && `:${encodeURIComponent(password)}@`}${HOST}:${port}`,
    info: async (name) => new RegExp(`^${name}:(.*?)\r`, 'm').exec(await admin.info())?.[1],
    signal: (name) => child.kill(name),
    async start(more = []) {
      let log = '';
      child = spawn(command, [join(folder, 'conf'), ...args, ...more], { env, stdio: ['ignore', 'pipe', 'pipe'] });
      for (const output of [child.stdout, child.stderr]) output.on('data', (text) => (log = (log + text).slice(-999)));
      exited = once(child, 'close');
      if (!(await Promise.race([admin.ping(), exited.then(() => false)]))) throw new Error(`Redis stopped: ${log}`);
    },
    async stop(signal = 'SIGKILL') {
      child.kill(signal);
      await exited;
    },
    erase: () => rmSync(join(folder, 'appendonlydir'), { recursive: true, force: true }),
    async close() {
      admin.disconnect();
      process.off('exit', kill);
      await node.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await node.start();
  return node;
}

/** A primary, and a replica that has its data. Takes the options of `startNode`. */
export async function startPair(options = {}) {
  const nodes = await Promise.all([startNode(options), startNode(options)]);
  const [primary, replica] = nodes;
  await replica.admin.replicaof(HOST, primary.port);
  await caughtUp(primary);
  return { primary, replica, nodes, close: () => closeAll(nodes) };
}

/** A pair under three sentinels, which call it `main`. */
export async function startSentinels({ downAfterMs = 1000, ...options } = {}) {
  const { password = '', program } = options;
  const { nodes, primary: first } = await startPair(options);
  const config = [
    `sentinel monitor main ${HOST} ${first.port} 2`,
    `sentinel down-after-milliseconds main ${downAfterMs}`,
    'sentinel failover-timeout main 3000',
    ...(password ? [`sentinel auth-pass main "${password}"`] : []),
  ];
  const sentinels = await Promise.all([1, 2, 3].map(() => startNode({ config, program, args: ['--sentinel'] })));
  const settled = () =>
    eventually(async () => {
      const lines = await Promise.all(sentinels.map((sentinel) => sentinel.info('master0')));
      return lines.every((line) => /status=ok.*slaves=1,sentinels=3/.test(line));
    });
  await settled();

  async function primary() {
    const [, port] = await sentinels[0].admin.call('SENTINEL', 'get-master-addr-by-name', 'main');
    return nodes.find((node) => node.port === Number(port));
  }

  /**
   * Kills the primary, and waits for the replica to take over. Unless `abrupt`, the replica first gets all that was
   * acknowledged. Gives `rejoin`, which brings the old primary back as a replica and must precede another fail-over.
   */
  async function failOver({ abrupt = false } = {}) {
    const old = await primary();
    const next = nodes.find((node) => node !== old);
    if (!abrupt) await drain(old, next);
    await old.stop();
    await eventually(async () => (await primary()) === next);
    return async function rejoin() {
      // It would load its log only to replace it.
      old.erase();
      // Or it would be a second primary until a sentinel noticed.
      await old.start(['--replicaof', HOST, `${next.port}`]);
      await caughtUp(next);
      await settled();
    };
  }

  const hosts = sentinels.map(({ port }) => `${HOST}:${port}`).join(',');
  const url = `redis+sentinel://${password && `:${encodeURIComponent(password)}@`}${hosts}/main`;
  return { url, nodes, sentinels, primary, failOver, close: () => closeAll([...sentinels, ...nodes]) };
}

/** Three primaries with a third of the slots each. `addReplica(node)` gives one of them a replica. */
export async function startCluster({ config = [], ...options } = {}) {
  const nodes = [];
  async function addNode() {
    const bus = await freePort();
    const lines = ['cluster-enabled yes', `cluster-port ${bus}`, 'cluster-node-timeout 3000', ...config];
    const node = Object.assign(await startNode({ ...options, config: lines }), { bus });
    node.id = await node.admin.cluster('MYID');
    for (const other of nodes) await node.admin.call('CLUSTER', 'MEET', HOST, other.port, other.bus);
    nodes.push(node);
    return node;
  }
  const allAgree = (holds) => eventually(async () => (await Promise.all(nodes.map(holds))).every(Boolean));

  for (const range of [
    [0, 5460],
    [5461, 10922],
    [10923, 16383],
  ]) {
    const { admin } = await addNode();
    await admin.call('CLUSTER', 'ADDSLOTSRANGE', ...range);
  }
  await allAgree(async ({ admin }) => (await admin.cluster('INFO')).includes('cluster_state:ok'));

  async function addReplica(primary) {
    const replica = await addNode();
    await eventually(() => replica.admin.cluster('REPLICATE', primary.id).catch(() => false));
    await caughtUp(primary);
    await allAgree(async ({ admin }) => (await admin.cluster('NODES')).includes(`slave ${primary.id}`));
    return replica;
  }
  return { url: nodes[0].url, nodes, addReplica, close: () => closeAll(nodes) };
}

/**
 * A server that speaks only TLS, under a private CA. `files` has the paths `ca`, `cert` and `key`, and
 * `tlsOn(port)` gives the lines for another server.
 */
export async function startTls({ openssl = 'openssl', config = [], ...options } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tls-'));
  const [ca, caKey, cert, key] = ['ca.pem', 'ca.key', 'cert.pem', 'cert.key'].map((name) => join(folder, name));
  const request = ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'];
  const make = (...more) => execFileSync(openssl, [...request, ...more], { stdio: 'pipe' });
  make('-subj', '/CN=Test CA', '-keyout', caKey, '-out', ca);
  const names = ['-subj', '/CN=redis', '-addext', `subjectAltName=IP:${HOST}`];
  make(...names, '-CA', ca, '-CAkey', caKey, '-keyout', key, '-out', cert);

  const files = [`tls-ca-cert-file ${ca}`, `tls-cert-file ${cert}`, `tls-key-file ${key}`];
  const tlsOn = (port) => ['port 0', `tls-port ${port}`, 'tls-auth-clients no', 'tls-replication yes', ...files];
  const node = await startNode({ ...options, config: (port) => [...tlsOn(port), ...config] });
  return {
    ...node,
    tlsOn,
    url: `${node.url.replace('redis:', 'rediss:')}?ca=${ca}`,
    files: { ca, cert, key },
    close: () => node.close().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}

/** Stops the primary taking writes, and waits until the replica has all that it took. */
async function drain(primary, replica) {
  await primary.admin.call('CLIENT', 'PAUSE', 60_000, 'WRITE');
  const offset = Number(await primary.info('master_repl_offset'));
  await eventually(async () => Number(await replica.info('slave_repl_offset')) >= offset);
}

function caughtUp(primary) {
  return eventually(async () => {
    await primary.admin.publish('sync', '');
    return (await primary.admin.wait(1, 100)) === 1;
  });
}

async function eventually(holds) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await sleep(25)) {
    if (Date.now() > deadline) throw new Error(`Redis never reached this state: ${holds}`);
  }
}

async function freePort() {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function closeAll(nodes) {
  await Promise.all(nodes.map((node) => node.close()));
}
