// Offers each oversized goal to the built library, and prints the codes of its refusals.
import { join } from 'node:path';
import { connect } from 'stepherd';
import { openRows } from 'stepherd/rows';
import { OVERSIZED } from './oversized.mjs';

const [redisUrl, folder] = process.argv.slice(2);
const fleet = await connect({ redisUrl });
const start = (source) =>
  fleet.backlogs.start({ name: 'march', agent: 'helper', idColumn: 'id', maxUsd: 1, ...source });
const codeOf = (trial) =>
  trial.then(
    () => 'accepted',
    (error) => error.code ?? error.message,
  );
const asRow = ({ id = '1', goal, context }) => start({ context, rows: [{ id, goal }] });

const codes = { library: {}, backlog: {}, files: {} };
for (const [limit, make] of Object.entries(OVERSIZED)) {
  codes.library[limit] = await codeOf(fleet.enqueue({ agent: 'helper', ...make() }));
  codes.backlog[limit] = await codeOf(asRow(make()));
}
for (const kind of ['csv', 'jsonl']) {
  codes.files[kind] = await codeOf(openRows(join(folder, `rows.${kind}`)).then(({ rows }) => start({ rows })));
}
console.log(JSON.stringify(codes));
await fleet.close();
