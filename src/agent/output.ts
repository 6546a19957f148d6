import { z } from 'zod';
import type { JsonObject } from '../base/json.ts';
import { jsonSchemaOf } from './schema.ts';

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
