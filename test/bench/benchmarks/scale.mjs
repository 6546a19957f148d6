// SCALE_RUNS sets the size of the large fleet, and SCALE_PARTS, such as "start,idle", leaves the other parts out.
import { startFakeClaude } from 'stepherd/testing';
import { number } from '../../../dist/base/figures.js';
import { script } from '../scale/agents.mjs';
import { timeBulkWork } from '../scale/bulk.mjs';
import { timeFeatures } from '../scale/features.mjs';
import { timeOddInputs } from '../scale/odd-inputs.mjs';
import { measureIdling, timeStarts } from '../scale/overheads.mjs';
import { Site } from '../scale/site.mjs';
import { inScene } from '../scene.mjs';

const RUNS = Number(process.env.SCALE_RUNS ?? 1_000_000);
const FLEETS = [
  { name: '1 agent', agents: 1, runs: 2000 },
  { name: '100 agents', agents: 100, runs: 2000 },
  { name: `and ${number(RUNS)} runs`, agents: 100, runs: RUNS },
];
// The bulk work comes last, since it empties the large fleet.
const PARTS = {
  start: timeStarts,
  idle: measureIdling,
  features: timeFeatures,
  odd: timeOddInputs,
  bulk: timeBulkWork,
};

export const about = 'each feature through each interface, on small fleets and a large one, and on odd inputs';

export function run({ repeat = 9, limitMs, signal }) {
  return inScene({ signal, limitMs: 10 * limitMs }, async (scene) => {
    const claude = scene.own(await startFakeClaude({ script }));
    const sites = [];
    for (const fleet of FLEETS) sites.push(await Site.start(fleet, claude, scene));
    const chosen = process.env.SCALE_PARTS?.split(',') ?? Object.keys(PARTS);
    for (const [name, part] of Object.entries(PARTS)) if (chosen.includes(name)) await part(sites, repeat);

    const [slowest] = sites.map(({ commands }) => commands.slowest).sort((a, b) => b.ms - a.ms);
    console.log(`Redis's longest command: ${slowest.ms} ms, ${slowest.during} (the target is 50 ms)`);
    const scans = (await Promise.all(sites.map(({ commands }) => commands.scans()))).flat();
    console.log(`Commands that scan the key space: ${scans.join(', ') || 'none'}`);
  });
}
