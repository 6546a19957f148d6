import { execFile } from 'node:child_process';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';

/** A place from which a server can be had without root. */
interface Source {
  name: string;
  /** The program that fetches from it, with the machine's own mirrors and signature checks. */
  tool: string;
  /** Puts the server's files under `root`. Whatever else it needs to write goes in `scratch`. */
  unpack(root: string, scratch: string): Promise<void>;
}

export const debian: Source = {
  name: "this system's packages",
  tool: 'apt-get',
  async unpack(root, scratch) {
    for (const folder of ['lists/partial', 'cache/archives/partial']) {
      await mkdir(join(scratch, folder), { recursive: true });
    }
    const settings = [`Dir::State::Lists=${scratch}/lists`, `Dir::Cache=${scratch}/cache`, 'Debug::NoLocking=1'];
    const apt = (...args: string[]) => run('apt-get', ['-qq', ...settings.flatMap((s) => ['-o', s]), ...args], scratch);

    // One broken third-party source fails the update, yet leaves the lists that are needed here.
    const updateError = await apt('update').then(
      () => undefined,
      (error: unknown) => error,
    );
    const plan = await apt('--simulate', '--no-install-recommends', 'install', 'redis-server').catch((error) => {
      throw updateError ?? error;
    });
    const missing = plan.match(/(?<=^Inst )\S+/gm) ?? [];
    await apt('download', ...new Set(['redis-server', 'redis-tools', ...missing]));

    for (const file of await readdir(scratch)) {
      if (file.endsWith('.deb')) await run('dpkg', ['-x', file, root], scratch);
    }
  },
};

export const condaForge: Source = {
  name: 'conda-forge',
  tool: 'micromamba',
  async unpack(root, scratch) {
    const args = ['create', '-y', '-q', '-p', root, '--override-channels', '-c', 'conda-forge', 'valkey-server'];
    await run('micromamba', args, scratch);
  },
};

/** Gives the program's output, or fails with the last line of its complaint. */
function run(command: string, args: string[], cwd: string): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, timeout: 300_000 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      reject(new Error(stderr.trim().split('\n').at(-1) || `${command} ended with ${error.signal ?? error.code}`));
    });
  });
}
