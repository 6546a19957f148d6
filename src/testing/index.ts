export type { SeenRequest } from './claude/api.ts';
export type { BatchOptions, SeenBatch } from './claude/batch.ts';
export type { Bill } from './claude/bill.ts';
export type { RequestBody } from './claude/request.ts';
export { loadScript, type Script, type ScriptRequest } from './claude/script.ts';
export { type FakeClaude, type FakeClaudeOptions, startFakeClaude } from './claude/server.ts';
export {
  broken,
  callTool,
  callTools,
  dropConnection,
  fail,
  once,
  rateLimited,
  raw,
  replay,
  reply,
  say,
  slow,
  type Turn,
} from './claude/turns.ts';
export { startTestFleet, type TestFleet, type TestFleetOptions } from './test-fleet.ts';
