import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sum } from '../../usage.mjs';
import { newFolder, startServer } from './server.mjs';

const PROGRAM = `../node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`;

export async function start(freePort) {
  const folder = newFolder();
  const [node, ingress, admin] = (await Promise.all([freePort(), freePort(), freePort()])).map(String);
  const [url, adminUrl] = [`http://127.0.0.1:${ingress}`, `http://127.0.0.1:${admin}`];
  const env = {
    RESTATE_DISABLE_TELEMETRY: 'true',
    RESTATE_LISTEN_MODE: 'tcp',
    RESTATE_BIND_IP: '127.0.0.1',
    RESTATE_ADVERTISED_HOST: '127.0.0.1',
    RESTATE_BIND_PORT: node,
    RESTATE_INGRESS__BIND_PORT: ingress,
    RESTATE_ADMIN__BIND_PORT: admin,
    RESTATE_LOG_FILTER: 'error',
    RESTATE_LOG_SERVER__ROCKSDB_DISABLE_WAL_FSYNC: 'true',
    RESTATE_DEFAULT_NUM_PARTITIONS: '1', // on two cores, faster than the default of 24
  };
  async function ready() {
    for (const page of [`${adminUrl}/deployments`, `${url}/restate/health`]) {
      if (!(await fetch(page)).ok) throw new Error(`${page} is not ready`);
    }
  }
  const sizeOf = (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  const bytes = () => sum(readdirSync(folder, { recursive: true }).map(sizeOf));
  const server = await startServer(fileURLToPath(new URL(PROGRAM, import.meta.url)), [], { folder, env, ready });
  return { url, adminUrl, bytes, ...server };
}
