import { z } from 'zod';
import type { ToolDefinition } from '../agent/tool.ts';
import { check } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { durationSchema } from '../run/names.ts';

// Not `keyed`: MCP has no way to hand a server an idempotency key.
const EFFECTS = ['read', 'idempotent', 'once'] as const;
export type McpEffect = (typeof EFFECTS)[number];

// biome-ignore format: a list of short names
const CHECKS = [
  'context', 'authorize', 'needsApproval', 'approvalTimeoutMs', 'timeoutMs', 'key', 'polls', 'concurrency', 'rateLimit',
] as const;
export type McpChecks = Pick<ToolDefinition<JsonObject, unknown, JsonObject>, (typeof CHECKS)[number]>;

export interface CommandServer {
  command: string;
  args?: string[];
  /** All that it gets, besides `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`. */
  env?: Record<string, string>;
  cwd?: string;
}

export interface UrlServer {
  url: string;
  headers?: Record<string, string>;
}

/** Tools are named here as the server names them. `*` stands for all, and gives way to a tool's own entry. */
export type McpOptions = (CommandServer | UrlServer) & {
  /** Default: unknown, so that each call runs, and one that is cut off waits for a person. */
  effects?: Record<string, McpEffect>;
  /** Believe the server when it says that a tool only reads, or is idempotent. Default: false. */
  trustHints?: boolean;
  /** The tools to take. Default: all. */
  only?: string[];
  /** Put before each name that the model sees. */
  prefix?: string;
  /** Options of `defineTool`. */
  checks?: Record<string, McpChecks>;
  /** For starting the server and shaking hands. Default: 60,000. */
  connectTimeoutMs?: number;
};

const texts = z.record(z.string(), z.string()).optional();
const shared = {
  effects: z.record(z.string(), z.enum(EFFECTS)).optional(),
  trustHints: z.boolean().optional(),
  only: z.array(z.string()).optional(),
  prefix: z
    .string()
    .regex(/^[\w-]{0,32}$/, 'use up to 32 letters, digits, "_" or "-"')
    .optional(),
  // `defineTool` checks the values.
  checks: z.record(z.string(), z.partialRecord(z.enum(CHECKS), z.unknown())).optional(),
  connectTimeoutMs: durationSchema.optional(),
};
const commandSchema = z.strictObject({
  command: z.string('give a "command" or a "url"').min(1),
  args: z.array(z.string()).optional(),
  env: texts,
  cwd: z.string().optional(),
  ...shared,
});
const urlSchema = z.strictObject({ url: z.url({ protocol: /^https?$/ }), headers: texts, ...shared });

export function checkOptions(options: McpOptions): void {
  check('url' in Object(options) ? urlSchema : commandSchema, options, 'The MCP server');
}

/** For messages. Arguments, paths and queries are left out, as they may hold a secret. */
export function nameOf(server: CommandServer | UrlServer): string {
  return `The MCP server ${'url' in server ? `at ${new URL(server.url).origin}` : JSON.stringify(server.command)}`;
}
