export { openLocalRedis } from './persistent.ts';
export { findRedisProgram, type RedisProgram, type Say } from './program.ts';
export type { PrivateRedis } from './server.ts';
export { startTemporaryRedis } from './temporary.ts';
