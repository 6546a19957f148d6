import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { inject, onTestFinished } from 'vitest';

/** `stepherd demo`, with none of this process's settings for Claude. */
export function startDemo(args, { cwd, env = {}, main = inject('programs').cli }) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('ANTHROPIC_'));
  const child = spawn(process.execPath, [main, 'demo', ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  onTestFinished(() => void child.kill());
  const demo = { child, stdout: '', stderr: '', status: once(child, 'close').then(([status]) => status) };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (demo[name] += text));
  return demo;
}

/** A fake in the place of the live API, and the settings that lead to it. */
export async function standIn(script = sensibleModel) {
  const claude = await startFakeClaude({ script });
  onTestFinished(() => claude.close());
  return { claude, env: { ANTHROPIC_API_KEY: 'users-key', ANTHROPIC_BASE_URL: claude.url } };
}

function sensibleModel({ body, goal, step, results }) {
  if (!body.tools) return say({ category: 'other', urgent: false, summary: 'A ticket.' });
  if (step === 1) return callTool('list_transactions', { customerId: /cus_\d/.exec(goal)[0] });
  if (step === 3 || results[0].isError) return say('That is all.');
  const { id, cents } = JSON.parse(results[0].text).at(-1);
  return callTool('refund', { chargeId: id, cents });
}
