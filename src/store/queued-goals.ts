/** The jobs of the goals queue, for people to look at. */
import { script } from './lua/script.ts';
import type { Store } from './store.ts';

/** Several people may each be looking at hundreds of jobs, every few seconds. */
const MOST_BYTES = 256 * 1024;

const NUMBERS = ['timestamp', 'delay', 'priority', 'processedOn', 'finishedOn'] as const;

export interface QueuedGoal extends Partial<Record<(typeof NUMBERS)[number], number>> {
  name: string;
  bytes: number;
  /** The job's data as the producer wrote it, unless that is large. */
  payload: string | null;
}

const READ = script(
  'read',
  /* lua */ `
  local key = ARGV[1]
  if redis.call('TYPE', key).ok ~= 'hash' then return end
  local bytes = redis.call('HSTRLEN', key, 'data')
  local payload = bytes <= ${MOST_BYTES} and (redis.call('HGET', key, 'data') or '')
  return { bytes, payload, unpack(redis.call('HMGET', key, 'name', unpack(ARGV, 2))) }`,
);

type Row = [bytes: number, payload: string | null, name: string | null, ...numbers: (string | null)[]];

export async function readQueuedGoal(store: Store, jobId: string): Promise<QueuedGoal | undefined> {
  const row = await store.run<Row | null>(READ, `bull:${store.goalsQueueName}:${jobId}`, ...NUMBERS);
  if (!row) return undefined;
  const [bytes, payload, name, ...numbers] = row;
  const given = NUMBERS.flatMap((field, index) => (numbers[index] ? [[field, Number(numbers[index])]] : []));
  return { ...Object.fromEntries(given), name: name ?? '', bytes, payload };
}
