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
function jsonSchemaOf(convert: (schema: z.ZodType) => JsonObject): z.ZodType<JsonObject> {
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

const MOST_OPTIONAL = 24;
const MOST_UNIONS = 16;

/** An agent's `output`, checked against what structured output can express, as JSON Schema. */
export const outputSchema = jsonSchemaOf((schema) => {
  const json = z.toJSONSchema(schema, { io: 'input', cycles: 'throw' }) as JsonObject;
  const parts = partsOf(json);
  if (parts.some((part) => part.propertyNames || part.prefixItems)) {
    throw new Error('structured output has no records or tuples; use an array of objects');
  }
  if (parts.some((part) => !['type', 'anyOf', 'oneOf', 'allOf', 'enum', 'const', '$ref'].some((key) => key in part))) {
    throw new Error('structured output needs a type for every field, so no z.any() or z.unknown()');
  }
  const optional = parts.reduce(
    (sum, part) => sum + fieldsOf(part).length - ((part.required as string[])?.length ?? 0),
    0,
  );
  if (optional > MOST_OPTIONAL) throw new Error(`the API allows ${MOST_OPTIONAL} optional fields, not ${optional}`);
  const unions = parts.flatMap(fieldsOf).filter((part) => part.anyOf || part.oneOf || Array.isArray(part.type)).length;
  if (unions > MOST_UNIONS) throw new Error(`the API allows ${MOST_UNIONS} union or nullable fields, not ${unions}`);
  return json;
});

/** A schema and every schema inside it. */
function partsOf(schema: JsonObject): JsonObject[] {
  const inner = [
    fieldsOf(schema),
    Object.values(schema.$defs ?? {}),
    schema.items,
    schema.anyOf,
    schema.oneOf,
    schema.allOf,
  ];
  return [schema, ...inner.flat().flatMap((part) => (part ? partsOf(part as JsonObject) : []))];
}

function fieldsOf(schema: JsonObject): JsonObject[] {
  return Object.values(schema.properties ?? {});
}
