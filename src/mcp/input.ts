import type { Tool as Listed } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { StepherdError } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { numericChoices, type Validate, withIntegers } from './integers.ts';
import { apiKey } from './names.ts';
import type { Sdk } from './sdk.ts';

interface Schema {
  properties?: Record<string, unknown>;
  required?: string[];
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  [keyword: string]: unknown;
}

/** Checks input against the server's own schema. The model reads a form of it that the API accepts. */
export function inputOf(listed: Listed, validate: Validate): z.ZodType<JsonObject> {
  const root: Schema = JSON.parse(JSON.stringify(listed.inputSchema), modernTuple);
  const { properties, required } = fieldsOf(root, root);
  const serverKeys = new Map(Object.keys(properties).map((key) => [apiKey(key), key]));

  const { $schema, $id, id, $ref, allOf, anyOf, oneOf, ...rest } = root;
  return z
    .unknown()
    .transform((sent, { addIssue }) => {
      const input = renameKeys(sent as JsonObject, (key) => serverKeys.get(key) ?? key);
      const errors = validate(withIntegers(input, validate, Number));
      for (const issue of issuesIn(errors)) addIssue({ code: 'custom', ...issue });
      return input;
    })
    .meta({ ...rest, type: 'object', properties: renameKeys(properties, apiKey), required: required.map(apiKey) });
}

export function validatorOf({ name, inputSchema }: Listed, sdk: Sdk): Validate {
  try {
    const schema = JSON.parse(JSON.stringify(inputSchema, numericChoices));
    const validate = new sdk.AjvJsonSchemaValidator().getValidator(schema);
    return (input) => validate(input).errorMessage;
  } catch (cause) {
    const what = `The schema of the MCP tool ${JSON.stringify(name)} cannot be used (${(cause as Error).message})`;
    throw new StepherdError('invalid', `${what}: leave the tool out, with "only".`, { cause });
  }
}

/** The API takes no choice or reference at the root, so the fields of all the branches are offered together. */
function fieldsOf(
  schema: Schema,
  root: Schema,
  seen: Schema[] = [],
): Required<Pick<Schema, 'properties' | 'required'>> {
  if (seen.includes(schema)) return { properties: {}, required: [] };
  const fields = (inner: Schema): ReturnType<typeof fieldsOf> => fieldsOf(inner, root, [...seen, schema]);
  const all = [...(schema.allOf ?? []), ...(schema.$ref ? [follow(schema.$ref, root)] : [])].map(fields);
  const any = [...(schema.anyOf ?? []), ...(schema.oneOf ?? [])].map(fields);

  const choices = new Map<string, unknown>();
  for (const [key, field] of any.flatMap(({ properties }) => Object.entries(properties))) {
    const earlier = choices.get(key) ?? field;
    choices.set(key, JSON.stringify(earlier) === JSON.stringify(field) ? field : { anyOf: [earlier, field] });
  }
  const always = [...all, schema];
  return {
    properties: Object.assign(Object.fromEntries(choices), ...always.map(({ properties }) => properties)),
    required: [...new Set(always.flatMap(({ required = [] }) => required))],
  };
}

function follow(reference: string, root: Schema): Schema {
  const [, ...path] = reference.split('/');
  return path.reduce((schema, key) => (schema[key] ?? {}) as Schema, root);
}

// Most servers write draft 7, whose tuples are not valid in 2020-12.
function modernTuple(_key: string, schema: Schema | null): unknown {
  if (schema?.type !== 'array' || !Array.isArray(schema.items)) return schema;
  const { items, additionalItems, ...rest } = schema;
  return { ...rest, prefixItems: items, items: additionalItems };
}

function renameKeys<Value>(object: Record<string, Value>, rename: (key: string) => string): Record<string, Value> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [rename(key), value]));
}

/** The validator gives one text: "data/a/0 must be string, data must have required property 'b'". */
function issuesIn(errors?: string): { path: string[]; message: string }[] {
  return (errors?.split(/, (?=data[/ ])/) ?? []).map((error) => {
    const [, pointer = '', message = error] = /^data(\S*) (.*)/s.exec(error) ?? [];
    const missing = /^must have required property '(.*)'$/.exec(message)?.slice(1) ?? [];
    return { path: [...pointer.split('/').slice(1), ...missing], message };
  });
}
