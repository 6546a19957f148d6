import { exec, spawn } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, renameSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';

// npm keeps its cache and registry, but not what an outer `npm test` says about this package.
const outer = Object.entries(process.env).filter(
  ([name]) => !/^npm_(?!config_(cache|registry)$)|^NODE_ENV$/.test(name),
);
const env = { ...Object.fromEntries(outer), npm_config_prefer_offline: 'true' };

export const sh = (cwd, command) =>
  promisify(exec)(command, { cwd, env }).catch((error) => expect.fail(`${error.message}\n${error.stdout}`));

/** Follows a Dockerfile, with a folder for each stage, and gives the last. */
export async function buildImage({ context, dockerfile, additional_contexts: named = {} }) {
  const root = mkdtempSync(join(tmpdir(), 'image-'));
  // Not waited for: on a slow disk it takes minutes.
  onTestFinished(() => spawn('rm', ['-rf', root], { detached: true, stdio: 'ignore' }).unref());
  const lines = readFileSync(join(context, dockerfile), 'utf8').replaceAll('\\\n', '').split('\n');
  const stages = {};
  let stage;
  for (const line of lines.filter((line) => /^\w/.test(line))) {
    const [instruction, ...words] = line.split(/\s+/);
    const rest = words.join(' ');
    if (instruction === 'FROM') {
      const name = words[2] ?? 'final';
      stage = stages[name] = { root: join(root, name), env: {} };
    } else if (instruction === 'WORKDIR') {
      stage.cwd = join(stage.root, rest);
      mkdirSync(stage.cwd, { recursive: true });
    } else if (instruction === 'COPY') {
      const from = words[0].startsWith('--from=') && words.shift().slice('--from='.length);
      // Nothing reads a finished stage twice, so its thousands of files are moved.
      if (stages[from]) renameSync(join(stages[from].root, words[0]), join(stage.cwd, words[1]));
      else copy(from ? realpathSync(named[from]) : context, words, stage.cwd);
    } else if (instruction === 'RUN') await sh(stage.cwd, rest);
    else if (instruction === 'ENV') Object.assign(stage.env, Object.fromEntries(words.map((word) => word.split('='))));
    else if (instruction === 'ENTRYPOINT') stage.entrypoint = JSON.parse(rest);
    else if (instruction === 'USER') stage.user = rest;
    else expect(['CMD', 'EXPOSE']).toContain(instruction);
  }
  return stage;
}

function copy(folder, words, cwd) {
  const target = words.pop();
  const ignored = ignoredIn(folder);
  const sources = words.flatMap((word) =>
    word.includes('*') ? readdirSync(folder).filter((name) => pattern(word).test(name)) : word,
  );
  for (const source of sources.map((name) => join(folder, name))) {
    expect(ignored(source), `${source} is in .dockerignore`).toBe(false);
    const to = statSync(source).isFile() && target.endsWith('/') ? join(target, basename(source)) : target;
    cpSync(source, join(cwd, to), { recursive: true, verbatimSymlinks: true, filter: (path) => !ignored(path) });
  }
}

/** The last rule that matches a path, or a folder above it, decides. */
function ignoredIn(folder) {
  const text = readdirSync(folder).includes('.dockerignore') ? readFileSync(join(folder, '.dockerignore'), 'utf8') : '';
  const rules = text
    .split('\n')
    .filter((rule) => /^[^#]/.test(rule))
    .map((rule) => ({ ignores: !rule.startsWith('!'), matches: pattern(rule.replace('!', '')) }));
  return (path) => rules.findLast(({ matches }) => matches.test(relative(folder, path)))?.ignores ?? false;
}

function pattern(glob) {
  const parts = { '**/': '(.*/)?', '*': '[^/]*', '.': '\\.' };
  return new RegExp(`^${glob.replace(/\*\*\/|[*.]/g, (part) => parts[part])}(/|$)`);
}
