import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { findRedisProgram } from '../../src/local/index.ts';
import { scratchFolder } from '../support/scratch.ts';

const run = promisify(execFile);

/** A compose file as Compose itself resolves it. */
export async function composeConfig(compose, cwd, flags = []) {
  const env = { PATH: process.env.PATH, HOME: cwd };
  return JSON.parse((await run(compose, [...flags, 'config', '--format', 'json'], { cwd, env })).stdout);
}

/** Runs each service as a process, once those that it depends on are healthy. A loopback port stands for its host. */
export async function startServices(services, image) {
  const ports = {};
  for (const name of Object.keys(services)) ports[name] = await freePort();
  const started = {};
  const start = (name) => {
    started[name] ??= Promise.all(Object.keys(services[name].depends_on ?? {}).map(start)).then(() =>
      startService(services[name], ports[name], ports, image),
    );
    return started[name];
  };
  return Object.fromEntries(await Promise.all(Object.keys(services).map(async (name) => [name, await start(name)])));
}

async function startService({ build, command, environment, healthcheck }, port, ports, image) {
  const localise = (text) =>
    text
      .replace(/^0\.0\.0\.0$/, '127.0.0.1')
      .replace(/^3000$/, port)
      .replace(/(?<=[@/])([a-z-]+):(3000|6379)$/, (_, host, inner) => {
        expect(ports).toHaveProperty(host);
        expect(inner).toBe(host.endsWith('redis') ? '6379' : '3000');
        return `127.0.0.1:${ports[host]}`;
      });
  const base = build ? image : await redisImage(port);
  const variables = Object.entries({ ...base.env, ...environment }).map(([name, value]) => [name, localise(value)]);
  const options = { cwd: base.cwd, env: { PATH: process.env.PATH, ...Object.fromEntries(variables) } };

  const [program, ...args] = [...base.entrypoint, ...command.map(localise)];
  const child = spawn(program, args, options);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const ended = once(child, 'close');
  const stop = async (signal) => {
    child.kill(signal);
    return (await ended)[0];
  };
  onTestFinished(async () => void (await stop('SIGKILL')));

  const [kind, ...check] = healthcheck.test;
  const [checker, ...checkArgs] = kind === 'CMD' ? check : ['sh', '-c', ...check];
  const health = () =>
    run(checker, checkArgs, options).then(
      () => 'healthy',
      () => `unhealthy: ${output}`,
    );
  // Each check starts a process, which would slow the start that it waits for.
  await expect.poll(async () => (await listens(port)) || output, { interval: 100, timeout: 120_000 }).toBe(true);
  await expect.poll(health, { interval: 500, timeout: 120_000 }).toBe('healthy');
  return { url: `http://127.0.0.1:${port}`, health, stop };
}

async function redisImage(port) {
  const { command, env } = await findRedisProgram();
  const cwd = scratchFolder({
    'redis-server': `#!/bin/sh\nexec "${command}" "$@" --bind 127.0.0.1 --port ${port}`,
    'redis-cli': `#!/bin/sh\nexec "${command.replace(/server$/, 'cli')}" -p ${port} "$@"`,
  });
  for (const name of ['redis-server', 'redis-cli']) chmodSync(join(cwd, name), 0o755);
  return { cwd, entrypoint: [], env: { ...env, PATH: [cwd, dirname(command), env.PATH].join(delimiter) } };
}

async function listens(port) {
  const socket = connect(port, '127.0.0.1');
  const connected = await once(socket, 'connect').catch(() => false);
  socket.destroy();
  return Boolean(connected);
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
