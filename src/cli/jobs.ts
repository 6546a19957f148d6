import { readdirSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import * as zod from 'zod';
import { type Agent, isAgent } from '../agent/agent.ts';
import { StepherdError } from '../base/errors.ts';
import * as stepherd from '../index.ts';
import * as mcp from '../mcp/index.ts';

const SOURCE = /\.[cm]?[jt]s$/;
const NOT_A_JOB = /^[._]|\.(test|spec|d)\.[cm]?[jt]s$/;
const OUR_FOLDER = fileURLToPath(new URL('..', import.meta.url)); // src/ or dist/

/** The agents of a folder, one a file. TypeScript needs no build step, and `stepherd` and `zod` no install. */
export async function loadAgents(folder: string, onFault: (fault: StepherdError) => void = raise): Promise<Agent[]> {
  const load = makeLoader();
  const loaded = new Map<string, { agent: Agent; file: string }>();
  const add = async (file: string): Promise<void> => {
    const agent = await load(file);
    if (!isAgent(agent)) {
      const remedy = 'end it with "export default defineAgent({ … })", or move it out of the folder';
      throw new StepherdError('invalid', `${shown(file)} exports no agent: ${remedy}.`);
    }
    const twin = loaded.get(agent.name)?.file;
    if (twin) {
      const message = `${shown(twin)} and ${shown(file)} both define the agent "${agent.name}": change one's name.`;
      throw new StepherdError('invalid', message, { fields: ['name'] });
    }
    loaded.set(agent.name, { agent, file });
  };
  for (const file of listJobFiles(folder)) await add(file).catch(onFault);
  return [...loaded.values()].map(({ agent }) => agent);
}

function raise(fault: StepherdError): never {
  throw fault;
}

/** Gives the default exports of the user's files, which share the modules that they import. */
export function makeLoader(): (file: string) => Promise<unknown> {
  // No cache on disk: with no node_modules it would lie in a temporary folder that other users can write to.
  const jiti = createJiti(import.meta.url, { virtualModules: { stepherd, 'stepherd/mcp': mcp, zod }, fsCache: false });
  return (file) =>
    jiti.import(file, { default: true }).catch((error) => {
      throw cannotLoad(file, error);
    });
}

function listJobFiles(folder: string): string[] {
  const noAgents = (why: string): StepherdError =>
    new StepherdError('invalid', `${why}: run "stepherd init" to start a project, or name a folder with --jobs.`);
  let names: string[];
  try {
    names = readdirSync(folder).filter((name) => SOURCE.test(name) && !NOT_A_JOB.test(name));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw noAgents(
      code === 'ENOENT' ? `There is no folder ${resolve(folder)}` : `Cannot list ${resolve(folder)} (${code})`,
    );
  }
  if (names.length === 0) throw noAgents(`There are no agents in ${resolve(folder)}`);
  return names.sort().map((name) => resolve(folder, name));
}

function cannotLoad(file: string, error: unknown): StepherdError {
  const { message, stack = '' } = error instanceof Error ? error : { message: String(error) };
  const what = message
    .split('\n')[0]
    ?.replace(/^ParseError: (.*: )?/, 'Syntax error: ')
    .replace(/[\s.]+$/, '');
  const fields = error instanceof StepherdError ? error.fields : [];
  return new StepherdError('invalid', `${shown(placeOf(stack) ?? file)}: ${what}.`, { cause: error, fields });
}

/** The first of the user's own files in a stack, since the fault may lie in one that the job file imports. */
function placeOf(stack: string): string | undefined {
  // A frame, the place of a syntax error, or the file that asked for a missing module.
  const places = stack.matchAll(
    /^(?:\s+at (?:.*? \(|async )?| |- )(file:\/\/\/.+?|\/.+?|[A-Z]:\\.+?)(:\d+)?(?::\d+)?\)?$/gm,
  );
  for (const [, place = '', line = ''] of places) {
    const path = place.startsWith('file:') ? fileURLToPath(place) : place;
    if (!path.startsWith(OUR_FOLDER) && !path.includes(`${sep}node_modules${sep}`)) return path + line;
  }
  return undefined;
}

function shown(path: string): string {
  return relative('.', path);
}
