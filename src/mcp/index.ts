export type { McpChecks, McpEffect, McpOptions } from './options.ts';
export { type McpTools, mcpTools } from './tools.ts';
