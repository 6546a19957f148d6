import { readFileSync } from 'node:fs';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { isAlive, ODD, official } from './servers.ts';

const exampleOf = (page) =>
  /```ts\n(.*?)```/s.exec(readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8'))[1];

test("the pages' agents load and run, alone and in a backlog, and the command exits", async () => {
  const { command, args } = official('filesystem');
  const { cli } = await projectWith({
    script: ({ goal, results }) =>
      goal === 'Read it' && !results[0]
        ? callTool('read_text_file', { path: 'today' })
        : say(results[0]?.text ?? 'High.'),
    files: {
      // The installed server, in place of the one that npx would fetch.
      'jobs/notes.ts': exampleOf('mcp.md')
        .replace("'npx'", JSON.stringify(command))
        .replace("'-y', '@modelcontextprotocol/server-filesystem'", JSON.stringify(args[0])),
      'jobs/research.ts': exampleOf('server-tools.md'),
      'notes/today': 'Buy milk',
      'rows.csv': 'text\nTides?\n',
    },
  });
  expect(await cli(['run', 'notes', 'Read it'])).toMatchObject({ status: 0, stdout: 'Buy milk\n' });
  expect(
    await cli(['backlog', 'start', 'rows.csv', '--agent', 'research', '--max-usd', '5', '--mode', 'live']),
  ).toMatchObject({ status: 0 });
});

test('a server does not outlive a process that is killed', async () => {
  const { launch } = await projectWith();
  const program = `
    const { mcpTools } = await import(${JSON.stringify(new URL('../../dist/mcp/index.js', import.meta.url))});
    const [pid] = await mcpTools(${JSON.stringify({ ...ODD, only: ['pid'] })});
    console.log(await pid.execute({}, {}));
    process.kill(process.pid, 'SIGKILL');`;
  const { stdout } = await launch(process.execPath, ['--input-type=module', '-e', program]).ended;
  expect(stdout).toMatch(/^\d+\n$/);
  await expect.poll(() => isAlive(stdout)).toBe(false);
});
