// Redis's keys as plain JSON, and back.
const READ = {
  string: (key) => ['get', key],
  hash: (key) => ['hgetall', key],
  list: (key) => ['lrange', key, 0, -1],
  set: (key) => ['smembers', key],
  zset: (key) => ['zrange', key, 0, -1, 'WITHSCORES'],
  stream: (key) => ['xrange', key, '-', '+'],
};

/** Gives `{ key: { [type]: value, ttlMs } }`, with the values as they were at one instant. */
export async function readKeys(redis, pattern = '*') {
  const keys = (await redis.keys(pattern)).sort();
  const types = await Promise.all(keys.map((key) => redis.type(key)));
  const found = keys.map((key, index) => [key, types[index]]).filter(([, type]) => type !== 'none');
  const replies = await redis.multi(found.flatMap(([key, type]) => [READ[type](key), ['pttl', key]])).exec();
  const entries = found.map(([key, type], index) => {
    const [[, value], [, ttlMs]] = replies.slice(2 * index);
    return [key, { [type]: type === 'zset' ? scoresOf(value) : value, ...(ttlMs !== -1 && { ttlMs }) }];
  });
  return Object.fromEntries(entries.filter(([, { ttlMs }]) => ttlMs !== -2));
}

function scoresOf(reply) {
  const flat = reply.flat();
  return Object.fromEntries(flat.flatMap((member, index) => (index % 2 ? [] : [[member, String(flat[index + 1])]])));
}

const HOUR_MS = 3_600_000;

/** Moves every time in the dump, in milliseconds or microseconds, so that it was taken an hour ago. */
export async function restore(redis, { takenAt, keys }) {
  const shiftMs = Date.now() - HOUR_MS - takenAt;
  const shifted = JSON.stringify(keys).replace(/(?<![\w.])(\d{13})(?=(\d{3})?\b)/g, (ms) =>
    Math.abs(ms - takenAt) < 24 * HOUR_MS ? Number(ms) + shiftMs : ms,
  );
  for (const [key, { string, hash, list, set, zset, ttlMs }] of Object.entries(JSON.parse(shifted))) {
    if (string) await redis.set(key, string);
    if (hash) await redis.hset(key, hash);
    if (list) await redis.rpush(key, list);
    if (set) await redis.sadd(key, set);
    if (zset) await redis.zadd(key, ...Object.entries(zset).flatMap(([member, score]) => [score, member]));
    if (ttlMs) await redis.pexpire(key, ttlMs - HOUR_MS);
  }
}
