import { z } from 'zod';
import type { JsonObject } from '../base/json.ts';
import type { Tool } from './tool.ts';
import { ToolError } from './tool-error.ts';

/** A tool that the API runs itself, as the API's own object: `{ type: 'web_search_20260318', name: 'web_search' }`. */
export interface ServerTool {
  type: string;
  name: string;
  // biome-ignore lint/suspicious/noExplicitAny: with `unknown`, the SDK's interfaces would not fit
  [option: string]: any;
}

// The API's other tools, such as bash and memory, would have to be run by us.
const SERVER_TYPE = /^(web_search|web_fetch|code_execution)_\d{8}$/;

// Without these, nothing would say how much money to reserve for a call.
const DEFAULTS: Record<string, JsonObject> = {
  web_search: { max_uses: 5 },
  web_fetch: { max_uses: 5, max_content_tokens: 20_000 },
};

export function isServerTool(value: unknown): value is ServerTool {
  const { type, name } = Object(value);
  return typeof type === 'string' && typeof name === 'string' && SERVER_TYPE.exec(type)?.[1] === name;
}

/** Its place among an agent's tools, so that it is frozen, listed and spread with the rest. */
export function fromServerTool(given: ServerTool): Tool {
  const spec: ServerTool = JSON.parse(JSON.stringify(given));
  for (const [option, value] of Object.entries(DEFAULTS[spec.name] ?? {})) spec[option] ??= value;
  return {
    name: spec.name,
    description: 'Run by the API.',
    input: z.unknown(),
    effect: 'read',
    timeoutMs: 30_000,
    execute() {
      throw new ToolError('unknown_tool', `${spec.name} is a server tool, and cannot be called in this way.`);
    },
    spec: spec as JsonObject & { name: string },
    server: true,
  };
}
