/** Redis runs a script as one text, so this joins an operation's file with the files that it requires. */
import { LIMITS } from '../../base/limits.ts';
import { RUN_FIELDS_FOR_LUA } from '../run-fields.ts';
import { SOURCES } from './sources.ts';

/** The numbers that both languages need. */
export const SHARED_LIMITS = {
  childDepth: LIMITS.childDepth,
  childrenAtOnce: LIMITS.childrenAtOnce,
  descendants: LIMITS.descendants,
  /** Part of the storage format. With Redis's header, a whole megabyte would be given a quarter more memory. */
  pieceBytes: 2 ** 20 - 64,
  referenceChars: 50,
  /** From this many, a step may be what kills its workers. */
  suspectAfterCrashes: 2,
  /** A step that waits for a hold looks again this often, since a person may have lifted it. */
  holdPollMs: 3000,
};

const SHARED: Record<string, object> = { 'shared/limits': SHARED_LIMITS, 'shared/run-fields': RUN_FIELDS_FOR_LUA };
const RUNTIME = 'lua/runtime.lua';

export interface Linked {
  lua: string;
  /** The file and line of an error, given the lines of the whole text that led to it, innermost first. */
  locate(lines: number[]): string | undefined;
}

/** `declared` has the name and then the kind of each argument. */
export function link(name: string, flags: string, declared: string[]): Linked {
  const lines = [`#!lua${flags}`];
  const files: { path: string; offset: number }[] = [];
  const add = (before: string, module: string, after: string): void => {
    files.unshift({ path: pathOf(module), offset: lines.push(before) });
    lines.push(...sourceOf(module).split('\n'), after);
  };

  add('', 'runtime', '');
  for (const module of requiredBy(name)) add(`modules['${module}'] = function()`, module, 'end');
  add('return runEach(function()', name, `end, ${toLua(declared)})`);
  return {
    lua: lines.join('\n'),
    locate: (faulty) =>
      faulty.flatMap((line) => {
        const file = files.find(({ offset }) => offset < line);
        return file && file.path !== RUNTIME ? `${file.path}:${line - file.offset}` : [];
      })[0],
  };
}

function requiredBy(name: string, above: string[] = []): Set<string> {
  if (above.includes(name)) throw new Error(`These Lua files require each other: ${above.join(', ')}`);
  const direct = [...sourceOf(name).matchAll(/require\('(.+?)'\)/g)].map(([, module]) => module as string);
  return new Set(direct.flatMap((module) => [...requiredBy(module, [...above, name]), module]));
}

function pathOf(name: string): string {
  return name.startsWith('bullmq/') ? `bullmq/lua/${name.slice('bullmq/'.length)}.lua` : `lua/${name}.lua`;
}

function sourceOf(name: string): string {
  const source = SHARED[name] ? `return ${toLua(SHARED[name])}` : SOURCES[pathOf(name)];
  if (source === undefined) throw new Error(`There is no Lua file ${pathOf(name)}`);
  return source;
}

function toLua(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const items = Object.entries(value).map(([name, inner]) => (Array.isArray(value) ? '' : `${name} = `) + toLua(inner));
  return `{ ${items.join(', ')} }`;
}
