import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { mcpTools } from 'stepherd/mcp';
import { onTestFinished } from 'vitest';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const official = (name, ...args) => ({
  command: process.execPath,
  args: [path(`../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});
export const ODD = { command: process.execPath, args: [path('odd-server.mjs')] };

export async function toolsOf(options) {
  const tools = await mcpTools(options);
  onTestFinished(() => tools.close());
  return tools;
}

export async function everythingOverHttp(PORT = '0') {
  const child = fork(path('everything-over-http.mjs'), { env: { PORT }, execArgv: [], stdio: 'ignore' });
  const exited = once(child, 'exit');
  const kill = async () => void (child.kill('SIGKILL') && (await exited));
  onTestFinished(kill);
  const [port] = await once(child, 'message');
  return { port: String(port), url: `http://127.0.0.1:${port}/mcp`, kill };
}

/** Calls a tool with no fleet around it. */
export function direct(tools, name, input = {}, signal = new AbortController().signal) {
  return tools.find((tool) => tool.name === name).execute(input, { signal });
}

export function isAlive(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}
