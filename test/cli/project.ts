import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startFakeClaude } from 'stepherd/testing';
import { expect, inject, onTestFinished } from 'vitest';
import { scratchFolder } from '../local/processes.ts';

export const MAIN = inject('programs').cli;
/** For a test of how modules load, which the bundle would hide. */
export const SHIPPED = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export const toolFile = (execute = '({ q }) => ({ q, found: 3 })', effect = 'read') => `
  import { defineTool } from 'stepherd';
  import { z } from 'zod';
  export const look = defineTool({
    name: 'look', description: 'Looks.', effect: '${effect}', input: z.object({ q: z.string() }), execute: ${execute},
  });`;

export const jobFile = (name = 'helper') => `
  import { defineAgent } from 'stepherd';
  import { look } from '../tools/look.ts';
  export default defineAgent({ name: '${name}', model: 'claude-opus-5-6', tools: [look] });`;

/** A folder with one agent, one tool and no node_modules, whose commands reach only a fake Claude. */
export async function projectWith({ script = [], files = {}, env = {}, main = MAIN } = {}) {
  const folder = scratchFolder();
  const claude = await startFakeClaude({ script });
  onTestFinished(() => claude.close());
  const write = (path, content) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  };
  const all = { 'jobs/helper.ts': jobFile(), 'tools/look.ts': toolFile(), ...files };
  for (const [path, content] of Object.entries(all)) write(path, content);

  const inherited = Object.entries(process.env).filter(([name]) =>
    /^(PATH|HOME|XDG_.*|STEPHERD_REDIS_SERVER)$/.test(name),
  );
  const base = {
    ...Object.fromEntries(inherited),
    ANTHROPIC_BASE_URL: claude.url,
    ANTHROPIC_API_KEY: 'scripted',
    ...env,
  };

  const launch = (program, args, { env, input } = {}) => {
    const child = spawn(program, args, { cwd: folder, env: { ...base, ...env } });
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
    child.stdin.end(input);
    const ended = once(child, 'close').then(([status]) => ({ status, ...seen }));
    const stop = (signal = 'SIGTERM') => {
      child.kill(signal);
      return ended;
    };
    onTestFinished(async () => void (await stop('SIGKILL')));
    const says = async (pattern) => {
      await expect.poll(() => seen.stdout + seen.stderr).toMatch(pattern);
      return (seen.stdout + seen.stderr).match(pattern);
    };
    return { ended, stop, says };
  };
  const start = (args, options) => launch(process.execPath, [main, ...args], options);
  return { folder, claude, write, launch, start, cli: (args, options) => start(args, options).ended };
}

/** Exit status 1, nothing on standard output, and one line of error with no stack. */
export function expectError({ status, stdout, stderr }, pattern) {
  expect(stderr.replace(/^Using .*\n/, '')).toMatch(/^error: .*\n$/);
  expect(stderr).toMatch(pattern);
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
}
