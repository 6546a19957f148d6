/** The parts from which a script's reply is declared. */
import { z } from 'zod';

/** A table with named fields, or what HGETALL gives. Either arrives as a flat list of names and values. */
export function named<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess((flat) => {
    if (!Array.isArray(flat)) return flat;
    const fields: Record<string, unknown> = {};
    for (let at = 0; at < flat.length; at += 2) if (flat[at + 1] !== null) fields[flat[at]] = flat[at + 1];
    return fields;
  }, schema) as z.ZodType<z.output<Schema>>;
}

export const record = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  named(z.object(shape));

export const hash = named(z.record(z.string(), z.string()));
export const flag = z.literal(1).optional().transform(Boolean);
export const count = z.coerce.number().default(0);
export const maybeText = z.string().optional();

/** Text that only Stepherd writes, so it is taken to be of that type. */
export const textOf = <Text extends string>(): z.ZodType<Text> => z.string() as z.ZodType as z.ZodType<Text>;
export const jsonOf = <Value>(): z.ZodType<Value> => z.string().transform((json): Value => JSON.parse(json));
