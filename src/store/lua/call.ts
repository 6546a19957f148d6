/** How a script is declared and called. `script.ts` adds the carrying of large texts, and is what the store uses. */
import type { z } from 'zod';
import { stringify } from '../../base/json.ts';
import { type Linked, link } from './link.ts';

export type Argument = string | number | Buffer;

/** What a caller gives for each kind of argument. One that is left out, empty or false is `nil` in Lua. */
interface Kinds {
  text: string;
  bytes: Buffer;
  'text?': string | undefined;
  number: number;
  'number?': number | undefined;
  flag: boolean | undefined;
  list: readonly Argument[];
  /** Names and values for HSET, as a list. */
  fields: Record<string, string | number | undefined>;
  /** Users' text of any size, which may reach Lua as a reference. */
  large: string | Buffer | undefined;
  larges: readonly (string | Buffer)[];
  /** Made for each call, so that `lib/operations.lua` can tell when one is sent twice. */
  operation: string | undefined;
}

/** The kind of an argument that Lua gets as a table. Its type is the caller's to give, as in `table<Cap[]>()`. */
export const table = <Value>(): { table?: [Value] } => ({});

export type Declared = Record<string, keyof Kinds | { table?: unknown }>;
type ValueOf<Kind> = Kind extends keyof Kinds ? Kinds[Kind] : Kind extends { table?: [infer Value] } ? Value : never;
type Optional<Args> = { [Name in keyof Args]: undefined extends ValueOf<Args[Name]> ? Name : never }[keyof Args];
export type Values<Args> = { [Name in Exclude<keyof Args, Optional<Args>>]: ValueOf<Args[Name]> } & {
  [Name in Optional<Args>]?: ValueOf<Args[Name]>;
};

export interface Traits {
  /**
   * - `read` changes nothing.
   * - `write` is refused by a full Redis, before it has written anything.
   * - `always`, the default, runs on a full Redis too, because it records what has happened or frees memory.
   */
  access?: 'read' | 'write' | 'always';
  /** Calls that are made together are sent as one. Only for a script that is quick, and is called all the time. */
  gathered?: boolean;
  /** It only prepares or tidies for another script, so a client does not wait for it to reach a replica. */
  scratch?: boolean;
}

export interface Declaration<Args, Reply> extends Traits {
  args?: Args;
  /** Without one, whatever the script returns is dropped. */
  reply?: z.ZodType<Reply>;
}

export interface Program extends Traits {
  name: string;
  linked(): Linked;
}

export interface Runner {
  run(program: Program, argv: Argument[]): Promise<unknown>;
}

export type Script<Args, Reply, Where = Runner> = (
  where: Where,
  ...values: keyof Args extends never ? [] : [Values<Args>]
) => Promise<Reply>;

/** The run has passed to another worker, or a fail-over has lost the step's reply, so this worker must stop. */
export class Fenced extends Error {
  override readonly name = 'Fenced';
}

const FLAGS = { read: ' flags=no-writes', write: '', always: ' flags=allow-oom' };
const IN_LUA: Record<string, string> = { bytes: 'text', 'number?': 'number', fields: 'list', larges: 'list' };

export function bareScript<const Args extends Declared = Record<never, never>, Reply = void>(
  name: string,
  { args, reply, ...traits }: Declaration<Args, Reply> = {},
): Script<Args, Reply> {
  const kinds = Object.entries(args ?? {}).map(
    ([arg, kind]) => [arg, typeof kind === 'string' ? kind : 'json'] as const,
  );
  const declared = kinds.flatMap(([arg, kind]) => [arg, IN_LUA[kind] ?? kind]);
  let linked: Linked | undefined;
  const program = {
    name,
    ...traits,
    linked: () => (linked ??= link(name, FLAGS[traits.access ?? 'always'], declared)),
  };

  return async (runner, ...[values]) => {
    const argv: Argument[] = [];
    for (const [arg, kind] of kinds) encode(kind, (values as Record<string, never>)[arg] as never, argv);
    const answer = await runner.run(program, argv);
    if (answer === 'fenced') throw new Fenced();
    return reply?.parse(answer ?? undefined) as Reply;
  };
}

function encode(kind: keyof Kinds | 'json', value: Argument & Argument[], argv: Argument[]): void {
  if (kind === 'fields') {
    const items: Argument[] = [];
    for (const [name, item] of Object.entries(value)) if (item !== undefined) items.push(name, item);
    argv.push(items.length, ...items);
  } else if (kind === 'list' || kind === 'larges') argv.push(value.length, ...value);
  else if (kind === 'operation') argv.push(value ?? crypto.randomUUID());
  else if (kind === 'flag') argv.push(value ? 1 : '');
  else if (kind === 'json') argv.push(value === undefined ? '' : stringify(value));
  else argv.push(value ?? '');
}
