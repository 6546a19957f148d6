// The CPU time and memory of a process, from /proc. With no process, both are zero.
import { readdirSync, readFileSync } from 'node:fs';

const TICK_MS = 10;

/** Returns a function that gives the CPU milliseconds that `pid` and its descendants have used since this call. */
export function cpuMeter(pid) {
  const before = readCpu(pid);
  return () => {
    const after = readCpu(pid);
    const [coarse, exact] = [after.coarse - before.coarse, after.exact - before.exact];
    return coarse - exact > 3 * TICK_MS ? coarse : exact;
  };
}

export function peakMb(pid) {
  return pid ? Number(/^VmHWM:\s+(\d+)/m.exec(read(`${pid}/status`))?.[1]) / 1024 : 0;
}

/** The present size of a process and its descendants, with the pages that they share counted once. */
export function familyMb(root) {
  const kb = (pid) => Number(/^Pss:\s+(\d+)/m.exec(read(`${pid}/smaps_rollup`))?.[1] ?? 0);
  return root ? sum(family(root).map(kb)) / 1024 : 0;
}

/** `schedstat` is exact but forgets threads that have ended; `stat` forgets nothing but counts in ticks. */
function readCpu(root) {
  const pids = root ? family(root) : [];
  const ticksMs = (from, to) => sum(pids.flatMap((pid) => stat(pid).slice(from, to))) * TICK_MS;
  const [ownMs, endedChildrenMs] = [ticksMs(11, 13), ticksMs(13, 15)];
  const threads = pids.flatMap((pid) => list(`${pid}/task`).map((id) => read(`${pid}/task/${id}/schedstat`)));
  const threadsMs = sum(threads.map((line) => Number(line.split(' ')[0]))) / 1e6;
  return { coarse: ownMs + endedChildrenMs, exact: threadsMs + endedChildrenMs };
}

function family(root) {
  const pids = list('').map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, stat(pid)[1]]));
  const from = (parent) => [parent, ...pids.filter((pid) => parents.get(pid) === parent).flatMap(from)];
  return from(root);
}

/** The fields that follow the program's name, which may itself hold spaces. */
function stat(pid) {
  const line = read(`${pid}/stat`);
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
  return fields.map(Number);
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const read = (path) => unlessEnded(() => readFileSync(`/proc/${path}`, 'utf8')) ?? '';
const list = (path) => unlessEnded(() => readdirSync(`/proc/${path}`)) ?? [];

function unlessEnded(look) {
  try {
    return look();
  } catch {
    return undefined;
  }
}
