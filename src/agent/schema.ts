import { z } from 'zod';
import type { JsonObject } from '../base/json.ts';

export const zodSchema = z.custom<z.ZodType>((value) => value instanceof z.ZodType, 'expected a zod schema');
export const hook = z.custom((value) => typeof value === 'function', 'expected a function');

/** A tool's `input`, checked against the API's rules and turned into the JSON Schema that the model reads. */
export const inputSchema = jsonSchemaOf((schema) => {
  const json = z.toJSONSchema(schema, { io: 'input' });
  const badKey = Object.keys(json.properties ?? {}).find((key) => !/^[\w.-]{1,64}$/.test(key));
  if (badKey === undefined) return json as JsonObject;
  throw new Error(`the API refuses the key ${JSON.stringify(badKey)}; use 1 to 64 letters, digits, "_", "." or "-"`);
});

/** Takes a zod schema of an object, and gives what `convert` makes of it. Whatever that throws is the issue. */
export function jsonSchemaOf(convert: (schema: z.ZodType) => JsonObject): z.ZodType<JsonObject> {
  return zodSchema.transform((schema, { addIssue }) => {
    try {
      const { $schema: _dialect, ...json } = convert(schema);
      if (json.type === 'object' && !json.oneOf && !json.anyOf && !json.allOf) return json;
      throw new Error('the API needs a z.object() at the root; put a union or a list in one of its fields');
    } catch (error) {
      const cause = (error as Error).message.split('\n')[0] as string;
      const advice = cause.includes('cannot be represented')
        ? '; use a type that JSON has, such as z.iso.datetime() for a date'
        : '';
      addIssue({ code: 'custom', message: cause + advice });
      return z.NEVER;
    }
  });
}
