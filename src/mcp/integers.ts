/** A 64-bit integer reaches us as its digits in text. The server's schema says whether the server wants a number. */
import type { Json, JsonObject } from '../base/json.ts';
import { isBigInteger } from './wire.ts';

/** Gives the validator's complaints as one text, or nothing if the input fits. */
export type Validate = (input: unknown) => string | undefined;

/**
 * The input, with `write(digits)` wherever the schema takes no text but an integer. A plain `number` is a double on
 * most servers, which would round, so there the digits stay text, to be refused, unless a double holds them exactly.
 */
export function withIntegers(input: JsonObject, validate: Validate, write: (digits: string) => Json): JsonObject {
  let complaints: string | undefined;
  const wants = (pointer: string, type: string): boolean => {
    complaints ??= validate(input) ?? '';
    const types = complaints.split(`data${pointer} must be `).slice(1);
    return types.some((rest) => /^[a-z,]+/.exec(rest)?.[0].split(',').includes(type));
  };
  const rewrite = (value: Json, pointer: string): Json => {
    if (isBigInteger(value)) {
      const isDouble = Number.isFinite(Number(value)) && BigInt(Number(value)) === BigInt(value);
      return wants(pointer, 'integer') || (isDouble && wants(pointer, 'number')) ? write(value) : value;
    }
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((inner, index) => rewrite(inner, `${pointer}/${index}`));
    const below = (key: string): string => `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, rewrite(inner, below(key))]));
  };
  return rewrite(input, '') as JsonObject;
}

/** For the validator's copy of a schema, which is given numbers. The model's copy keeps every digit of each choice. */
export function numericChoices(_key: string, schema: JsonObject | null): unknown {
  const types = [schema?.type].flat();
  if (!schema || types.includes('string') || !(types.includes('integer') || types.includes('number'))) return schema;
  const numeric = (choice: Json | undefined): Json | undefined => (isBigInteger(choice) ? Number(choice) : choice);
  return {
    ...schema,
    const: numeric(schema.const),
    enum: Array.isArray(schema.enum) ? schema.enum.map(numeric) : undefined,
  };
}
