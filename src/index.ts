export { type Agent, type AgentDefinition, defineAgent, type Effort, type Price } from './agent/agent.ts';
export type { Schedule } from './agent/schedule.ts';
export type { ServerTool } from './agent/server-tool.ts';
export { type SubagentOptions, subagent } from './agent/subagent.ts';
export {
  type CallContext,
  defineTool,
  type Effect,
  type ExecuteContext,
  type RunContext,
  type Tool,
  type ToolDefinition,
} from './agent/tool.ts';
export { ToolError, type ToolErrorOptions } from './agent/tool-error.ts';
export { type ErrorCode, StepherdError } from './base/errors.ts';
export type { Json } from './base/json.ts';
export type { Logger } from './base/log.ts';
export type { Activity, ActivityBucket, ActivityOptions } from './client/activity.ts';
export type { BacklogOptions, Backlogs, Estimate, ResumeOptions } from './client/backlogs/backlogs.ts';
export { connect } from './client/connect.ts';
export type { BulkResult, DeadLetters, RedriveOptions, Selection } from './client/dead-letters.ts';
export type { Approval, BulkResolution, Denial, Resolution, ResolvedCalls } from './client/decisions.ts';
export type { Fleet, WaitOptions, WatchOptions } from './client/fleet.ts';
export type { Enqueued, Goal } from './client/goals.ts';
export type { SendOptions } from './client/messages.ts';
export type { FleetMetrics } from './client/metrics.ts';
export type { ConnectOptions } from './client/options.ts';
export type { RunTree } from './client/reader.ts';
export type { AgentStatus, FleetStatus } from './client/status.ts';
export type { Timeline, TimelineOptions } from './client/timeline.ts';
export type { Backlog, Forecast, Row, RowResult } from './run/backlog.ts';
export type {
  Call,
  CallError,
  DeadLetter,
  Decision,
  Page,
  PendingCall,
  Reason,
  Run,
  RunEvent,
  Status,
  Step,
  Usage,
} from './run/run.ts';
export type { WorkerInfo } from './store/fleet/workers.ts';
export type { DeadLetterGroup } from './store/runs/dead-letters.ts';
export type { WebhookOptions } from './worker/chores/webhook-endpoint.ts';
export type { WorkerOptions } from './worker/options.ts';
export type { Worker } from './worker/start-worker.ts';

/** Serves the agents in this process until it is closed. Any number of workers can share one Redis. */
export const startWorker: typeof import('./worker/start-worker.ts').startWorker = async (options) =>
  // Loaded on first use, so that a producer never loads the SDK.
  (await import('./worker/start-worker.ts')).startWorker(options);
