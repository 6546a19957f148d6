import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { defineAgent, subagent, ToolError } from 'stepherd';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { boom, DONE, ended, inputsOf, scene } from '../governing/scenes.ts';
import { Money } from '../storage/writes-scene.mjs';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const money = z.number().transform((cents) => new Money(cents));
const broke = () => {
  throw new ToolError('insufficient_funds', 'Use another account.');
};

test('a refusal does not end the doubt about an earlier attempt', async () => {
  const pay = spyTool('pay', 'keyed', broke);
  pay.execute.mockImplementationOnce(boom);
  const fleet = await scene([pay], [callTool('pay', {}), DONE]);

  expect(await fleet.run('Pay')).toMatchObject({
    reason: 'outcome_unknown',
    message: expect.stringContaining('insufficient_funds'),
  });
  expect(fleet.claude.requests).toHaveLength(1);
});

test('reconcile ends that doubt', async () => {
  const pay = spyTool('pay', 'keyed', broke, { reconcile: () => ({ happened: true, result: 'found' }) });
  pay.execute.mockImplementationOnce(boom);
  const fleet = await scene([pay], [callTool('pay', {}), DONE]);
  expect(await fleet.calls((await fleet.run('Pay')).id)).toMatchObject([{ result: 'found', reconciled: true }]);
});

test('whatever the schema does, each amount that the model asks for is paid once', async () => {
  const schemas = {
    plain: z.object({ n: z.number() }),
    scaled: z.object({ n: z.number().transform((n) => n * 2) }),
    classy: z.object({ n: money }),
    wholly: z.object({ n: z.number() }).transform(({ n }) => new Money(n)),
    closure: z.object({ n: z.number().transform((n) => () => n) }),
    computed: z.object({ n: z.number(), reference: z.string().default(randomUUID) }),
    both: z.object({ n: money, reference: z.string().default(randomUUID) }),
  };
  const tools = Object.entries(schemas).map(([name, input]) => spyTool(name, 'once', () => 'paid', { input }));
  const fleet = await scene(tools, ({ goal }) => [
    ...JSON.parse(goal).steps.map((amounts) => callTools(...amounts.map((n) => [JSON.parse(goal).tool, { n }]))),
    DONE,
  ]);
  const steps = fc.array(fc.array(fc.constantFrom(1, 2, 4), { minLength: 1, maxLength: 3 }), {
    minLength: 1,
    maxLength: 3,
  });

  for (const tool of tools) {
    await fc.assert(
      fc.asyncProperty(steps, async (steps) => {
        tool.execute.mockClear();
        await fleet.run({ tool: tool.name, steps });
        const keys = tool.execute.mock.calls.map(([, ctx]) => ctx.idempotencyKey);
        const amounts = new Set(steps.flat()).size;
        expect([keys.length, new Set(keys).size], tool.name).toEqual([amounts, amounts]);
      }),
      { seed: 11, numRuns: 5 },
    );
  }
});

test('two spellings that parse to the same are one write', async () => {
  const mail = spyTool('mail', 'once', undefined, { input: z.object({ to: z.string().toLowerCase() }) });
  const fleet = await scene([mail], [callTool('mail', { to: 'ANA' }), callTool('mail', { to: 'Ana' }), DONE]);
  await fleet.run('Mail');
  expect(inputsOf(mail)).toEqual([{ to: 'ana' }]);
});

test.for([
  ['a class', z.object({ n: money, to: z.string().default('ana') }), { n: 49, to: 'ana' }],
  [
    'a class that a default has made',
    z.object({ n: z.number(), fee: money.prefault(3) }),
    { n: 49, fee: { cents: 3 } },
  ],
  [
    'a field moved into a class',
    z.object({ n: z.number() }).transform(({ n }) => ({ sum: new Money(n) })),
    { n: 49, sum: { cents: 49 } },
  ],
  [
    'a class and a computed default',
    z.object({ n: money, id: z.string().default(randomUUID) }),
    { n: 49, id: expect.any(String) },
  ],
])('an approver sees the values of %s, and the call then runs once', async ([, input, shown]) => {
  const pay = spyTool('pay', 'once', undefined, { input, needsApproval: true });
  const fleet = await scene([pay], [callTool('pay', { n: 49 }), callTool('pay', { n: 49 }), DONE]);
  const { id, pending } = await fleet.run('Pay');
  expect(pending[0].input).toEqual(shown);
  await fleet.approve(id, pending[0].callId);
  expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
  expect(pay.execute).toHaveBeenCalledOnce();
});

test('an approver sees each amount with its own payee, though the schema sorts them', async () => {
  const line = z.object({ to: z.string(), n: money });
  const input = z.object({ lines: z.array(line).transform((all) => all.toSorted((a, b) => a.to.localeCompare(b.to))) });
  const lines = [
    { to: 'zed', n: 5 },
    { to: 'amy', n: 90_000 },
  ];
  const pay = spyTool('pay', 'once', undefined, { input, needsApproval: true });
  const fleet = await scene([pay], [callTool('pay', { lines }), DONE]);
  expect((await fleet.run('Pay')).pending[0].input).toEqual({ lines });
});

const child = (name, tools) => subagent(agentWith(tools, { name }), { description: `Asks ${name}.` });
const sender = (way, changes) => spyTool('send', 'once', () => way, { description: `Sends by ${way}.`, ...changes });

test('different tools of one name each run, and one tool in two sub-agents runs once, also after a deploy', async () => {
  const [email, sms] = [sender('email'), sender('sms')];
  const children = [child('a', [email]), child('b', [sms]), child('c', [{ ...sms, timeoutMs: 5000 }])];
  const ask = (words) => callTools(...['a', 'b', 'c'].map((name) => [name, { goal: `Tell ${words}` }]));
  const fleet = await scene(children, ({ goal }) =>
    goal === 'Go' ? [ask('them'), fail(400)] : [callTool('send', {}), DONE],
  );
  const { id } = await fleet.run('Go');
  expect([inputsOf(email), inputsOf(sms)]).toEqual([[{}], [{}]]);

  await fleet.workers[0].close();
  await fleet.startWorker({ agents: [agentWith(children.toReversed())] });
  fleet.claude.script(({ goal }) => (goal === 'Go' ? [ask('them again'), DONE] : [callTool('send', {}), DONE]));
  await fleet.redrive(id, { restart: true });
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed', children: 6 });
  expect([inputsOf(email), inputsOf(sms)]).toEqual([[{}], [{}]]);
});

test('tools that cannot be told apart are refused at load', async () => {
  expect(() => agentWith([child('a', [sender('post')]), child('b', [sender('post')])])).toThrow(
    /"a".*"b".*"send".*rename/s,
  );

  const keyed = (name, way) => agentWith([sender(way, { key: () => 'cus_1' })], { name });
  const fleet = await fleetOf({ agents: [keyed('a', 'email')] });
  for (const way of ['sms', 'email']) {
    const agents = [keyed('a', 'email'), keyed('b', way)];
    await expect(fleet.startWorker({ agents })).rejects.toThrow(/"send".*own key/);
  }
});

test('two different agents of one name are refused, however deep, and one that is used twice is not', async () => {
  const clerk = (system) => defineAgent({ name: 'clerk', model: 'claude-opus-5-6', system });
  const parent = (name, agent) => agentWith([subagent(agent, { description: 'Helps.' })], { name });
  const fleet = await fleetOf({
    agents: [parent('a', clerk('Pay.')), parent('b', clerk('Pay.'))],
    script: [say('Hi.')],
  });

  for (const first of [parent('a', clerk('Pay.')), clerk('Pay.')]) {
    const agents = [first, parent('b', parent('middle', clerk('Only read.')))];
    await expect(fleet.startWorker({ agents })).rejects.toMatchObject({
      code: 'invalid',
      message: expect.stringContaining('"clerk"'),
    });
  }
});
