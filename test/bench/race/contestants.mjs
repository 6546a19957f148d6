// Who can take part. A contestant's file exports `store` (a name in stores.mjs, if it needs one) and
// `start({ url, adminUrl, task, concurrency, index })`, which starts its worker in this process, the `index`th of its
// trial, and returns `{ run(id, goal) }`. That gives the text of the run's last reply.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const GET_PROGRAMS = 'micromamba create -p /tmp/bench -c conda-forge nodejs=22 postgresql temporalio-cli';
const PEERS = new URL('../peers/', import.meta.url);
const INSTALL = fileURLToPath(new URL('../../../scripts/install.mjs', import.meta.url));

const program = (name) => ({
  name: `the program ${name}`,
  isHere: () => (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, name))),
});
const node22 = { name: 'Node 22', isHere: () => Number.parseInt(process.versions.node, 10) >= 22 };

/** One that `needs` something is in the package peers/. One that is `tried: 'once'` is slow, or is only a reference. */
export const contestants = {
  floor: { tried: 'once' },
  stepherd: {},
  bullmq: {},
  restate: { needs: node22 },
  dbos: { needs: program('initdb'), tried: 'once' },
  langgraph: { needs: program('initdb'), tried: 'once' },
  temporal: { needs: program('temporal'), tried: 'once' },
};

export function loadContestant(name) {
  return import(`../${contestants[name].needs ? 'peers/' : ''}contestants/${name}.mjs`);
}

/** Those of `names` that this machine can run. Installs the peers' package if one of them is in it. */
export function prepare(names) {
  const able = names.filter((name) => {
    const { needs } = contestants[name];
    if (!needs || needs.isHere()) return true;
    console.log(`${name} needs ${needs.name}, and is left out. Run \`${GET_PROGRAMS}\`; put /tmp/bench/bin on PATH.`);
    return false;
  });
  if (able.some((name) => contestants[name].needs)) {
    const { status } = spawnSync(process.execPath, [INSTALL], { cwd: PEERS, stdio: 'inherit' });
    if (status !== 0) throw new Error('Could not install test/bench/peers. To go without: --only stepherd bullmq');
  }
  return able;
}
