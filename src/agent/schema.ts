import { z } from 'zod';
import type { JsonObject } from '../run/json.ts';

export const zodSchema = z.custom<z.ZodType>((value) => value instanceof z.ZodType, 'expected a zod schema');
export const hook = z.custom((value) => typeof value === 'function', 'expected a function');

/** A tool's `input`, checked against the API's rules and turned into the JSON Schema that the model reads. */
export const inputSchema = zodSchema.transform((schema, { addIssue }): JsonObject => {
  const refuse = (message: string): never => {
    addIssue({ code: 'custom', message });
    return z.NEVER;
  };
  try {
    const { $schema: _dialect, ...json } = z.toJSONSchema(schema, { io: 'input' });
    if (json.type !== 'object' || json.oneOf || json.anyOf || json.allOf) {
      return refuse('the API needs a z.object() at the root; put a union or a list in one of its fields');
    }
    const badKey = Object.keys(json.properties ?? {}).find((key) => !/^[\w.-]{1,64}$/.test(key));
    if (badKey === undefined) return json as JsonObject;
    return refuse(`the API refuses the key ${JSON.stringify(badKey)}; use 1 to 64 letters, digits, "_", "." or "-"`);
  } catch (error) {
    return refuse(`${(error as Error).message}; use a type that JSON has, such as z.iso.datetime() for a date`);
  }
});
