// Starts one contestant, with cache markers on. Each message asks it for a number of runs, all begun at once.
import { randomUUID } from 'node:crypto';
import { loadContestant } from './contestants.mjs';
import { READER } from './reader.mjs';

const { name, system, goal, result, ...place } = JSON.parse(process.argv[2]);
process.on('disconnect', () => process.exit());

const { start } = await loadContestant(name);
const contestant = await start({ ...place, task: { ...READER, system, cached: true, runTool: async () => result } });

process.on('message', async ({ runs }) => {
  const ids = Array.from({ length: runs }, () => randomUUID());
  // The id makes each history its own.
  await Promise.all(ids.map((id) => contestant.run(id, id + goal.slice(id.length))));
  process.send('done');
});
process.send('started');
