import type { Tool as Listed } from '@modelcontextprotocol/client';
import { defineTool, type Tool } from '../agent/tool.ts';
import { ToolError } from '../agent/tool-error.ts';
import { StepherdError } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { plainText } from '../run/content.ts';
import { Connection } from './connection.ts';
import { contentOf } from './content.ts';
import { inputOf, validatorOf } from './input.ts';
import { withIntegers } from './integers.ts';
import { apiName } from './names.ts';
import { checkOptions, type McpEffect, type McpOptions, nameOf } from './options.ts';
import { loadSdk, type Sdk } from './sdk.ts';
import { markInteger } from './wire.ts';

export type McpTools = Tool[] & {
  /** Ends the connection, and the server if it is a child process. */
  close(): Promise<void>;
};

/** Connects to an MCP server, and gives its tools as ordinary ones. The list is read once. */
export async function mcpTools(options: McpOptions): Promise<McpTools> {
  checkOptions(options);
  const sdk = await loadSdk();
  const connection = new Connection(sdk, options);
  try {
    const tools = choose(await connection.listTools(), options).map((tool) => adopt(tool, options, connection, sdk));
    return Object.assign(tools, { close: () => connection.close() });
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function choose(listed: Listed[], options: McpOptions): Listed[] {
  const { only, effects = {}, checks = {} } = options;
  // One that runs only as an MCP task would refuse every plain call.
  const callable = listed.filter(({ execution }) => execution?.taskSupport !== 'required');
  const names = callable.map(({ name }) => name);
  // A misspelt name would leave a tool without its checks.
  const named = [...(only ?? []), ...Object.keys({ ...effects, ...checks }).filter((name) => name !== '*')];
  const missing = named.find((name) => !names.includes(name));
  if (missing !== undefined) {
    const message = `${nameOf(options)} has no tool ${JSON.stringify(missing)}: choose from ${names.join(', ')}.`;
    throw new StepherdError('invalid', message);
  }
  // In order of name, so that every worker makes the same prompt.
  return callable.filter(({ name }) => only?.includes(name) ?? true).sort((a, b) => (a.name < b.name ? -1 : 1));
}

function adopt(listed: Listed, options: McpOptions, connection: Connection, sdk: Sdk): Tool {
  const { name, title, description } = listed;
  const effect = effectOf(listed, options);
  const checks = { ...options.checks?.['*'], ...entryOf(options.checks, name) };
  const validate = validatorOf(listed, sdk);
  const tool: Tool<JsonObject, unknown, JsonObject> = defineTool<JsonObject, unknown>({
    ...checks,
    name: apiName(`${options.prefix ?? ''}${name}`),
    description: description?.trim() || title?.trim() || name,
    input: inputOf(listed, validate),
    effect: effect ?? 'once',
    async execute(input, { signal }) {
      const sent = withIntegers(input, validate, markInteger);
      const result = await connection.call(name, sent, { signal, timeoutMs: tool.timeoutMs });
      const content = contentOf(result);
      if (result.isError) throw new ToolError('mcp_error', plainText(content) || 'The tool failed.');
      return content;
    },
  });
  return effect ? tool : { ...tool, keyedByCall: true };
}

function effectOf({ name, annotations }: Listed, { effects, trustHints }: McpOptions): McpEffect | undefined {
  const stated = entryOf(effects, name) ?? effects?.['*'];
  if (stated || !trustHints) return stated;
  if (annotations?.readOnlyHint) return 'read';
  return annotations?.idempotentHint ? 'idempotent' : undefined;
}

function entryOf<Entry>(table: Record<string, Entry> | undefined, name: string): Entry | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined;
}
