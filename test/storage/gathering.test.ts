import { connect } from 'stepherd';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { testScript } from '../support/lua.ts';

const echo = testScript(
  'echo',
  `if args.words[1] == 'refuse' then redis.call('NO-SUCH-COMMAND') end
  if args.words[1] == 'break' then return args.words[9] .. '' end
  if args.words[1] then return args.words end`,
  { access: 'write', gathered: true, args: { words: 'list' }, reply: z.array(z.string()).nullable().default(null) },
);

test('calls that are made together share commands, and each gets its own result or error', async () => {
  const { store } = await fleetOf({ agents: [agentWith()], workers: 0 });
  const calls = Array.from({ length: 40 }, (_, index) => Array(index % 4).fill(String(index)));
  await store.redis.config('RESETSTAT');

  const results = await Promise.all(
    [['refuse'], ['break'], ...calls].map((args) =>
      echo(store, { words: args }).catch(({ code, name }) => code ?? name),
    ),
  );

  expect(results).toEqual(['unavailable', 'ScriptFault', ...calls.map((args) => (args.length > 0 ? args : null))]);
  const commands = (await store.redis.info('commandstats')).match(/(?<=cmdstat_eval(sha)?:calls=)\d+/g);
  expect(commands.reduce((sum, count) => sum + Number(count), 0)).toBe(3);
});

test('a goal that is enqueued just before its client closes is stored', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const client = await connect({ redisUrl: fleet.redisUrl, namespace: 'stepherd' });

  const [enqueued] = await Promise.all([client.enqueue({ agent: 'helper', goal: 'Hi', id: 'a' }), client.close()]);

  expect(enqueued).toEqual({ id: 'a', created: true });
  expect(await fleet.get('a')).toMatchObject({ status: 'queued' });
});
