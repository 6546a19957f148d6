import { findRedisProgram, type Say } from './program.ts';
import { type PrivateRedis, startServer } from './server.ts';
import { makePrivateFolder } from './sockets.ts';

interface TemporaryRedisOptions {
  say?: Say;
  /** More arguments for the server, such as `['--maxmemory', '10mb']`. They override ours. */
  args?: string[];
}

/** An empty, private Redis for the demo and tests. It and its files go on `close`, or when this process ends. */
export async function startTemporaryRedis({ say, args = [] }: TemporaryRedisOptions = {}): Promise<PrivateRedis> {
  const program = await findRedisProgram({ say });
  const { url, close } = await startServer(program, { folder: await makePrivateFolder(), args, temporary: true });
  return { url, close };
}
