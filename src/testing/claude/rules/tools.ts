import { z } from 'zod';
import { Rejection } from '../api-error.ts';
import { cacheMarker, conform, jsonObject, type PromptBody } from '../request.ts';
import { checkStrictSchemas, type PlacedSchema } from './strict-schemas.ts';

const MOST_STRICT_TOOLS = 20;
const PROPERTY_KEY = /^[a-zA-Z0-9_.-]{1,64}$/;

const notAtRoot = z.never('input_schema does not support oneOf, allOf, or anyOf at the top level').optional();
const customTool = z.strictObject({
  type: z.literal('custom').nullish(),
  name: z.string().regex(/^[a-zA-Z0-9_-]{1,128}$/, "String should match pattern '^[a-zA-Z0-9_-]{1,128}$'"),
  description: z.string().optional(),
  input_schema: z.looseObject({
    type: z.literal('object'),
    properties: jsonObject
      .refine(
        (properties) => Object.keys(properties).every((key) => PROPERTY_KEY.test(key)),
        `Property keys should match pattern '${PROPERTY_KEY.source}'`,
      )
      .nullish(),
    required: z.array(z.string()).nullish(),
    oneOf: notAtRoot,
    anyOf: notAtRoot,
    allOf: notAtRoot,
  }),
  strict: z.boolean().optional(),
  cache_control: cacheMarker,
  allowed_callers: z.array(z.string()).optional(),
  defer_loading: z.boolean().optional(),
  eager_input_streaming: z.boolean().nullish(),
  input_examples: z.array(jsonObject).optional(),
});
const serverTool = z.looseObject({ type: z.string().regex(/_\d{8}$/, 'Input does not match any known tool type') });

/** The rules for tool definitions and the output format. */
export function checkTools({ tools = [], output_config }: PromptBody): void {
  const strict: PlacedSchema[] = [];
  for (const [i, tool] of tools.entries()) {
    if (tool.type && tool.type !== 'custom') {
      conform(serverTool, tool, `tools.${i}`);
      continue;
    }
    const custom = conform(customTool, tool, `tools.${i}.custom`);
    if (custom.strict) strict.push({ schema: custom.input_schema, path: `tools.${i}.custom.input_schema` });
  }

  const names = tools.flatMap(({ name }) => name ?? []);
  if (new Set(names).size < names.length) throw new Rejection('tools: Tool names must be unique.');
  if (strict.length > MOST_STRICT_TOOLS) {
    throw new Rejection(`Too many strict tools (${strict.length}). The maximum is ${MOST_STRICT_TOOLS}.`);
  }
  if (output_config?.format) strict.push({ schema: output_config.format.schema, path: 'output_config.format.schema' });
  checkStrictSchemas(strict);
}
