import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { findRedisProgram } from '../../src/local/index.ts';
import { callInProcess, scratchFolder } from './processes.ts';

afterEach(() => vi.unstubAllEnvs());

/** A machine with an empty cache, and only these shell scripts on its PATH. */
function machineWith(scripts) {
  const [bin, cache] = [scratchFolder(), scratchFolder()];
  for (const [name, script] of Object.entries(scripts)) {
    writeFileSync(join(bin, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o700 });
  }
  vi.stubEnv('PATH', bin);
  vi.stubEnv('XDG_CACHE_HOME', cache);
  vi.stubEnv('STEPHERD_REDIS_SERVER', undefined);
  return { bin, cache };
}
const version = (number) => `echo "Server v=${number} sha=0"`;

test('an old Redis on PATH is passed over', async () => {
  const { bin } = machineWith({ 'redis-server': version('6.2.1'), 'valkey-server': version('8.0.1') });
  expect((await findRedisProgram()).command).toBe(join(bin, 'valkey-server'));
});

test('STEPHERD_REDIS_SERVER comes first, and a wrong one is an error', async () => {
  const { bin } = machineWith({ 'redis-server': version('7.2.0'), mine: version('10.0.0') });
  vi.stubEnv('STEPHERD_REDIS_SERVER', 'mine');
  expect((await findRedisProgram()).command).toBe(join(bin, 'mine'));

  vi.stubEnv('STEPHERD_REDIS_SERVER', join(bin, 'absent'));
  await expect(findRedisProgram()).rejects.toThrow(/STEPHERD_REDIS_SERVER is ".*absent"/);
});

test('a failed download says why and how to install, and leaves nothing', async () => {
  const { cache } = machineWith({ 'apt-get': 'echo "E: no network" >&2; exit 100' });
  await expect(findRedisProgram()).rejects.toMatchObject({
    code: 'no_redis',
    message: expect.stringMatching(/no network.*Install it with: (sudo apt-get|brew) install/),
  });
  expect(readdirSync(join(cache, 'stepherd'))).toEqual([]);
});

test('processes that need it at once download it once', async () => {
  const server = '"$5/bin/valkey-server"';
  machineWith({
    micromamba: `mkdir -p "$5/bin"; printf '#!/bin/sh\\n${version('9.1.0')}' > ${server}; chmod +x ${server}`,
  });
  const found = await Promise.all([1, 2, 3].map(() => callInProcess('findRedisProgram', [{}])));

  expect(new Set(found.map(({ command }) => command)).size).toBe(1);
  expect(found.flatMap(({ said }) => said)).toEqual([expect.stringContaining('Downloading one from conda-forge')]);
});
