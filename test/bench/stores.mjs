// Each store starts empty, on a free port of loopback, and does not wait for the disk before it answers.
// It gives `{ url, pid, bytes(), close() }`, where `bytes` is the size of what it holds.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Redis } from 'ioredis';
import { startTemporaryRedis } from '../../dist/local/index.js';

// Loaded late, since their package may not be installed.
const ofPeers = (name) => async () => (await import(`./peers/stores/${name}.mjs`)).start(freePort);

export const stores = {
  redis,
  postgres: ofPeers('postgres'),
  restate: ofPeers('restate'),
  temporal: ofPeers('temporal'),
};

async function redis() {
  const [port, password] = [await freePort(), randomUUID()];
  const access = ['--bind', '127.0.0.1', '--port', String(port), '--requirepass', password];
  const server = await startTemporaryRedis({
    say: console.error,
    args: [...access, '--appendonly', 'yes', '--appendfsync', 'everysec'],
  });
  const url = `redis://:${password}@127.0.0.1:${port}`;
  const client = new Redis(url);
  const info = async () => {
    const text = await client.info();
    return (field) => Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(text)[1]);
  };
  return {
    url,
    pid: (await info())('process_id'),
    async bytes() {
      const read = await info();
      return read('used_memory') - read('mem_clients_normal') - read('mem_aof_buffer');
    },
    close() {
      client.disconnect();
      return server.close();
    },
  };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
