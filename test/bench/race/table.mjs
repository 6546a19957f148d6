import Table from 'cli-table3';

/** One row a contestant, and under them Stepherd's ratio to whichever peer is best in each column. */
export function printTable(rows, { workers }) {
  const transcriptBytes = rows.find(({ name }) => name === 'floor')?.transcriptBytes;
  const split = (total, worker, store) => `${figure(total)} (${figure(worker)} + ${figure(store)})`;
  const columns = [
    { title: '', cell: (row) => row.name },
    { title: 'trials', cell: (row) => row.trials },
    { title: 'steps/s', key: 'stepsPerSecond', best: Math.max },
    { title: 'ms a\nstep', key: 'msPerStep' },
    {
      title: 'CPU ms a step\n(worker + store)',
      key: 'cpuMs',
      cell: (row) => split(row.cpuMs, row.workerCpuMs, row.storeCpuMs),
    },
    { title: 'peak MB\n(worker + store)', key: 'mb', cell: (row) => split(row.mb, row.workerMb, row.storeMb) },
    { title: 'stored ÷\ntranscript', key: 'storedBytes', cell: (row) => ratio(row.storedBytes, transcriptBytes) },
    { title: 'asked\ntwice', cell: (row) => row.askedTwice },
    ...(workers > 1 ? [{ title: 'steps that\nmoved', cell: (row) => `${Math.round(100 * row.movedShare)}%` }] : []),
  ];
  const table = new Table({
    head: columns.map(({ title }) => title),
    colAligns: columns.map(({ title }) => (title ? 'right' : 'left')),
    style: { head: [], border: [], compact: true },
  });
  table.push(...rows.map((row) => columns.map(({ key, cell }) => (cell ? cell(row) : figure(row[key])))));

  const ours = rows.find(({ name }) => name === 'stepherd');
  const peers = rows.filter(({ name }) => name !== 'floor' && name !== 'stepherd');
  if (ours && peers.length > 0) {
    table.push(['stepherd ÷\nbest peer', ...columns.slice(1).map((column) => againstBest(ours, peers, column))]);
  }
  console.log(table.toString());
  console.log(`A transcript is ${figure(transcriptBytes / 1024)} KB of JSON. A peer is any other durable contestant.`);
}

function againstBest(ours, peers, { key, best = Math.min }) {
  if (!key) return '';
  const value = best(...peers.map((peer) => peer[key]));
  return `${ratio(ours[key], value)}\n${peers.find((peer) => peer[key] === value).name}`;
}

export const figure = (number) => (Number.isFinite(number) ? String(Number(number.toPrecision(3))) : '–');
const ratio = (value, base) => (Number.isFinite(value / base) ? (value / base).toFixed(2) : '–');
