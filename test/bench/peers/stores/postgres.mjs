import { chownSync } from 'node:fs';
import pg from 'pg';
import { newFolder, runProgram, startServer, words } from './server.mjs';

const NOBODY = { uid: 65534, gid: 65534 };

export async function start(freePort) {
  const [folder, port] = [newFolder(), await freePort()];
  // Postgres refuses to run as root.
  const user = process.getuid() === 0 ? NOBODY : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  await runProgram('initdb', words('-D data -U bench -A trust -E UTF8 --no-locale --no-sync'), { folder, ...user });

  const url = `postgresql://bench@127.0.0.1:${port}/postgres`;
  async function bytes() {
    const client = new pg.Client(url);
    await client.connect();
    const { rows } = await client.query('select pg_database_size(current_database())').finally(() => client.end());
    return Number(rows[0].pg_database_size);
  }
  const args = words(`-D data -h 127.0.0.1 -p ${port} -c unix_socket_directories= -c shared_buffers=512MB
    -c max_wal_size=4GB -c synchronous_commit=off`);
  // Unlike SIGKILL, SIGQUIT also ends its children and frees its shared memory.
  return {
    url,
    bytes,
    ...(await startServer('postgres', args, { folder, ready: bytes, stopWith: 'SIGQUIT', ...user })),
  };
}
