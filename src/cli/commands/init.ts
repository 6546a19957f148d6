import { appendFileSync, constants, copyFileSync, existsSync, lstatSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { StepherdError } from '../../base/errors.ts';
import { PACKAGE_FOLDER, readManifest } from '../../base/package.ts';
import { completeManifest, TEST_SCRIPT } from '../init/manifest.ts';
import { print } from '../print/terminal.ts';

const TEST_FILE = 'test/support.test.mjs';
const DOCKER_FILES = ['Dockerfile', '.dockerignore', 'docker-compose.yml'];
const TEMPLATES = ['jobs/support.ts', 'tools/orders.ts', TEST_FILE, '.env.example', ...DOCKER_FILES];
const IGNORE_RULES = ['.env', '.stepherd/', 'node_modules/'];

/** Writes a working project into the folder. It adds what is missing, and overwrites nothing. */
export async function init(folder = '.'): Promise<void> {
  const project = resolve(folder);
  try {
    mkdirSync(project, { recursive: true });
    extend(project, 'package.json', () => completeManifest(project));
    extend(project, '.gitignore', () => completeIgnoreRules(project));
    for (const path of TEMPLATES) report(copyTemplate(project, path) ? 'created' : 'kept', path);
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).syscall) throw cause;
    const message = `Cannot write the project (${(cause as Error).message}). Clear the way, or name another folder.`;
    throw new StepherdError('invalid', message, { cause });
  }

  const hasOurScript = readManifest(project).scripts?.test === TEST_SCRIPT;
  print(`
Next${project === process.cwd() ? '' : `, in ${folder}`}:
  npm install
  ${hasOurScript ? 'npm test' : `${TEST_SCRIPT} ${TEST_FILE}`}

The test needs no key. To ask Claude, put ANTHROPIC_API_KEY in .env, as in .env.example, and then:
  npx stepherd run support "Where is order A-17?"`);
}

function extend(project: string, path: string, complete: () => string[]): void {
  const existed = existsSync(join(project, path));
  const added = complete();
  if (!existed) report('created', path);
  else if (added.length === 0) report('kept', path);
  else report('added to', `${path}: ${added.join(', ')}`);
}

function completeIgnoreRules(project: string): string[] {
  const file = join(project, '.gitignore');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  const bare = (rule: string): string => rule.trim().replace(/^\/|\/$/g, '');
  const present = text.split('\n').map(bare);
  const missing = IGNORE_RULES.filter((rule) => !present.includes(bare(rule)));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`);
  return missing;
}

function copyTemplate(project: string, path: string): boolean {
  const target = join(project, path);
  if (lstatSync(target, { throwIfNoEntry: false })) return false;
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(join(PACKAGE_FOLDER, 'templates', path), target, constants.COPYFILE_EXCL);
  return true;
}

function report(action: string, subject: string): void {
  print(`${action.padStart(10)}  ${subject}`);
}
