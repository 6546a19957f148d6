import { Rejection } from '../api-error.ts';

type Schema = Record<string, unknown>;

export interface PlacedSchema {
  schema: Schema;
  path: string;
}

const MOST_OPTIONAL = 24;
const MOST_UNIONS = 16;
const KEYWORDS = new Set([
  ...['type', 'properties', 'required', 'additionalProperties', 'items', 'minItems', 'enum', 'const', 'anyOf', 'allOf'],
  ...['pattern', 'format', 'default', 'title', 'description', 'examples'],
  ...['$ref', '$defs', 'definitions', '$schema', '$id', '$comment'],
]);
const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'uri', 'ipv4', 'ipv6', 'uuid'];

/** The subset of JSON Schema that strict tools and the output format may use. The limits are for a whole request. */
export function checkStrictSchemas(roots: PlacedSchema[]): void {
  let optional = 0;
  let unions = 0;
  for (const root of roots) {
    for (const { schema, path } of walk(root, root.schema, [])) {
      const fault = findFault(schema);
      if (fault) throw new Rejection(`${path}: ${fault}`);
      for (const [key, property] of entries(schema.properties)) {
        if (!list(schema.required).includes(key)) optional++;
        if (property.anyOf || Array.isArray(property.type)) unions++;
      }
    }
  }
  if (optional > MOST_OPTIONAL || unions > MOST_UNIONS) {
    throw new Rejection(
      `Schemas are too complex: ${optional} optional properties (limit ${MOST_OPTIONAL}), ` +
        `${unions} with union types (limit ${MOST_UNIONS}).`,
    );
  }
}

function* walk({ schema, path }: PlacedSchema, root: Schema, above: Schema[]): Generator<PlacedSchema> {
  if (above.includes(schema)) throw new Rejection(`${path}: Recursive schemas are not supported`);
  yield { schema, path };

  const children = ['properties', 'anyOf', 'allOf'].flatMap((keyword) =>
    entries(schema[keyword]).map(([key, child]) => ({ schema: child, path: `${path}.${keyword}.${key}` })),
  );
  if (isObject(schema.items)) children.push({ schema: schema.items, path: `${path}.items` });
  if (schema.$ref !== undefined) children.push({ schema: resolve(String(schema.$ref), root, path), path });
  for (const child of children) yield* walk(child, root, [...above, schema]);
}

function resolve(ref: string, root: Schema, path: string): Schema {
  const [origin, ...keys] = ref.split('/');
  const target = keys.reduce<unknown>(
    (parent, key) => (isObject(parent) ? parent[key.replaceAll('~1', '/').replaceAll('~0', '~')] : undefined),
    root,
  );
  if (origin === '#' && isObject(target)) return target;
  throw new Rejection(`${path}: $ref '${ref}' is not supported: it must point into this schema`);
}

function findFault(schema: Schema): string | undefined {
  const keyword = Object.keys(schema).find((key) => !KEYWORDS.has(key));
  if (keyword) return `property '${keyword}' is not supported`;
  if (schema.anyOf && schema.type) return "'anyOf' beside 'type' is not supported";
  if ([schema.type].flat().includes('object') && schema.additionalProperties !== false) {
    return "For 'object' type, 'additionalProperties' must be explicitly set to false";
  }
  if (Number(schema.minItems) > 1) return "'minItems' values other than 0 or 1 are not supported";
  if (schema.format && !FORMATS.includes(String(schema.format))) return `format '${schema.format}' is not supported`;
  if (/\(\?<?[=!]/.test(String(schema.pattern))) return 'look-around in a pattern is not supported';
  if ([...list(schema.enum), schema.const].some(isObject)) return "'enum' and 'const' values must be scalars";
  return undefined;
}

const isObject = (value: unknown): value is Schema => typeof value === 'object' && value !== null;
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const entries = (value: unknown): [string, Schema][] =>
  Object.entries(isObject(value) ? value : {}).filter((entry): entry is [string, Schema] => isObject(entry[1]));
