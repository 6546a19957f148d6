import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { callTools, say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { play } from '../loop/setup.ts';
import { toolsOf } from './servers.ts';

const SERVER = fileURLToPath(new URL('ledger-server.mjs', import.meta.url));
/** A call's input holds this text, whether the model wrote a number or text. */
const BIG = '9007199254740993';

async function ledger(form) {
  if (form === 'stdio') return { command: process.execPath, args: [SERVER] };
  const child = fork(SERVER, [form], { execArgv: [], stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [port] = await once(child, 'message');
  return { url: `http://127.0.0.1:${port}/mcp` };
}

test.each(['stdio', 'json', 'sse'])(
  'over %s, a 64-bit integer passes whole both ways, or is refused by field',
  async (form) => {
    const tools = await toolsOf(await ledger(form));
    const { calls, requests } = await play(tools, [
      callTools(
        ['echo', { id: BIG, others: [1, `-${BIG}`, null], account: BIG, label: BIG, weight: '100000000000000000000' }],
        ['echo', { id: BIG, weight: BIG, small: BIG }],
        ['last'],
      ),
      say('Done.'),
    ]);
    const [sent, refused, last] = calls;

    expect(sent.shown).toContain(
      `{"id":${BIG},"others":[1,-${BIG},null],"account":${BIG},"label":"${BIG}","weight":100000000000000000000}`,
    );
    expect(refused.error).toMatchObject({ code: 'invalid_input', fields: ['weight', 'small'] });
    expect(JSON.parse(last.result)).toEqual({
      id: BIG,
      maximum: '-9007199254740995',
      count: 3,
      memo: 'é'.repeat(70_000),
    });
    expect(requests[0].body.tools[0].input_schema.properties.account.enum).toEqual([BIG, 7]);
  },
);
