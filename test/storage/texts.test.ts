import { Redis } from 'ioredis';
import { subagent } from 'stepherd';
import { callTool, callTools, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { deadLetterWebhook, enableWebhooks, leaseWebhooks } from '../../src/store/fleet/webhooks.ts';
import { isReference, PIECE_BYTES } from '../../src/store/redis/large-texts.ts';
import { rejectGoal } from '../../src/store/runs/rejected-goals.ts';
import { goalsAsked, march, resultsOf, runBacklog } from '../backlogs/rows.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

/** A little more than a piece, with a character across the cut. */
const large = (name) => `${name} ${'€'.repeat(30)}`.padStart(PIECE_BYTES + 10, 'word ');
const textKeys = ({ store }) => store.redis.keys(store.key('text*'));

/** Gives the most bytes that any command has carried to Redis or back. */
function watchCommands() {
  let most = 0;
  const note = (value) => {
    const parts = [value].flat(Number.POSITIVE_INFINITY);
    most = Math.max(
      most,
      parts.reduce((sum, part) => sum + (part?.length ?? 0), 0),
    );
  };
  const { sendCommand } = Redis.prototype;
  const spy = vi.spyOn(Redis.prototype, 'sendCommand').mockImplementation(function (command, ...rest) {
    note(command.args);
    command.promise.then(note, () => {});
    return sendCommand.call(this, command, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  return () => most;
}

const A_PIECE_AND_A_SCRIPT = PIECE_BYTES + 50_000;

test('no command carries a large goal, result, answer or message whole, and a purge leaves none', async () => {
  const most = watchCommands();
  const brief = { toModel: () => 'ok' };
  const tools = [
    spyTool('look', 'read', () => large('look'), brief),
    spyTool('pay', 'keyed', () => large('pay'), brief),
    spyTool('mail', 'once', () => Promise.reject(new Error('No answer')), brief),
    spyTool('finish', 'read', () => large('finish'), { ...brief, ends: true }),
  ];
  const script = [callTools(['look'], ['pay'], ['mail']), callTool('pay'), callTool('finish'), say('Welcome.')];
  const fleet = await fleetOf({ agents: [agentWith(tools, { maxUsd: 100 })], script });
  await enableWebhooks(fleet.store);

  const { id, pending } = await fleet.run(large('goal'));
  expect((await fleet.calls(id)).map(({ result }) => result)).toEqual([large('look'), large('pay'), null]);
  await fleet.resolve(id, pending[0].callId, { happened: true, result: large('mail') });
  expect(await fleet.wait(id)).toMatchObject({ status: 'completed', output: large('finish') });
  const results = (await fleet.calls(id)).map(({ result }) => result);
  expect(results).toEqual(['look', 'pay', 'mail', 'pay', 'finish'].map(large));

  const { deliveries } = await leaseWebhooks(fleet.store, 2, 60_000);
  const ended = deliveries.find(({ body }) => JSON.parse(body).run.output === large('finish'));
  await deadLetterWebhook(fleet.store, ended, 'Nobody answered.');
  await fleet.deadLetters.redrive({ ids: [ended.id] });
  expect((await leaseWebhooks(fleet.store, 2, 60_000)).deliveries).toMatchObject([{ body: ended.body }]);

  await fleet.send(id, large('message'));
  expect(await fleet.wait(id)).toMatchObject({ output: 'Welcome.' });
  const { messages } = fleet.claude.requests.at(-1).body;
  expect([messages[0], messages.at(-1)].map(({ content }) => content[0].text)).toEqual(['goal', 'message'].map(large));

  expect(most()).toBeLessThan(A_PIECE_AND_A_SCRIPT);
  await fleet.purge(id);
  expect(await textKeys(fleet)).toEqual([]);
});

test('many results that are large only together go in pieces too', async () => {
  const most = watchCommands();
  const result = 'word '.repeat(20_000);
  const tools = [spyTool('look', 'read', () => result), spyTool('pay', 'once', () => 'ok', { needsApproval: true })];
  const reads = Array.from({ length: 20 }, (_, page) => ['look', { page }]);
  const fleet = await fleetOf({ agents: [agentWith(tools)], script: [callTools(...reads, ['pay']), say('Done.')] });

  const { id, pending } = await fleet.run('Read');
  await fleet.approve(id, pending[0].callId);
  await fleet.wait(id);

  expect((await fleet.calls(id)).map((call) => call.result)).toEqual([...reads.map(() => result), 'ok']);
  expect(most()).toBeLessThan(A_PIECE_AND_A_SCRIPT);
});

test("a sub-agent's large answer reaches its parent", async () => {
  const child = agentWith([spyTool('finish', 'read', () => large('child'), { ends: true })], { name: 'child' });
  const fleet = await fleetOf({
    agents: [agentWith([subagent(child, { description: 'Does a part.' })])],
    script: ({ goal, step }) =>
      goal === 'Part' ? callTool('finish') : [callTool('child', { goal: 'Part' }), say('Done.')][step - 1],
  });
  const { id } = await fleet.run('All');
  expect(JSON.stringify(await fleet.calls(id))).toContain(large('child'));
});

test('a large row is run, in a batch too, and exported, and goes with its backlog', async () => {
  const most = watchCommands();
  const fleet = await fleetOf({ agents: [agentWith([], { maxUsd: 100 })], script: () => say('Done.') });
  const rows = Array.from({ length: 6 }, (_, index) => ({ Id: `t${index}`, Body: index < 5 ? 'Small' : large('row') }));

  expect(await runBacklog(fleet, march(rows, { mode: 'batch' }))).toMatchObject({ rows: { completed: 6 } });
  expect((await resultsOf(fleet)).map(({ cells }) => cells)).toEqual(rows);
  expect(goalsAsked(fleet)).not.toContain(large('row'));
  expect(fleet.claude.batches[0].requests.at(-1).body.messages[0].content[0].text).toBe(large('row'));
  expect(most()).toBeLessThan(A_PIECE_AND_A_SCRIPT);

  await fleet.backlogs.remove('march');
  expect(await textKeys(fleet)).toEqual([]);
});

test('the large rows of a bad file, or of a backlog that never ran, leave nothing', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const row = { Id: 't0', Body: large('row') };
  await expect(fleet.backlogs.start(march([row, row]))).rejects.toMatchObject({ code: 'invalid' });
  expect(await textKeys(fleet)).toEqual([]);

  await fleet.backlogs.start(march([row]));
  await fleet.backlogs.cancel('march');
  await fleet.backlogs.remove('march');
  expect(await textKeys(fleet)).toEqual([]);
});

test("a rejected goal is kept whole, and one that looks like a reference cannot read another's text", async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const reject = (id, payload) =>
    rejectGoal(fleet.store, { id, runId: id, agent: '-', reason: 'malformed_goal', message: 'Not JSON.', payload });
  await reject('first', large('payload'));
  const [reference] = await fleet.store.redis.smembers(fleet.store.key('texts:letter:first'));
  await reject('second', reference);

  expect(await fleet.deadLetters.get('first')).toMatchObject({ payload: large('payload') });
  expect(await fleet.deadLetters.get('second')).toMatchObject({ payload: reference });
  await fleet.deadLetters.remove({ all: true });
  expect(await textKeys(fleet)).toEqual([]);
});

/** Deletes every piece, as a fail-over could, just before the first command that `isNext` picks. */
function losePiecesBefore(isNext) {
  const { sendCommand } = Redis.prototype;
  let wereLost = false;
  const spy = vi.spyOn(Redis.prototype, 'sendCommand').mockImplementation(function (command, ...rest) {
    if (!wereLost && isNext(command.args.map(String))) {
      wereLost = true;
      this.eval("redis.call('DEL', unpack(redis.call('KEYS', ARGV[1])))", 0, '*:text:*');
    }
    return sendCommand.call(this, command, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  return () => wereLost;
}

test("a write's result whose pieces are lost on the way is sent again", async () => {
  const pay = spyTool('pay', 'once', () => large('pay'));
  const script = [callTool('pay', {}, { id: 'c1' }), say('Done.')];
  const wereLost = losePiecesBefore((args) => args.includes('c1') && args.some(isReference));
  const fleet = await fleetOf({ agents: [agentWith([pay])], script });

  const { id, status } = await fleet.run('Pay');

  expect([status, wereLost()]).toEqual(['completed', true]);
  expect(await fleet.calls(id)).toMatchObject([{ result: large('pay') }]);
  expect(pay.execute).toHaveBeenCalledOnce();
});

test('a backlog whose large row is lost on the way says so, and has every row when it is started again', async () => {
  const rows = ['Small', large('row'), 'Last'].map((Body, index) => ({ Id: `t${index}`, Body }));
  losePiecesBefore((args) => args.at(-2)?.startsWith?.('march~'));
  const fleet = await fleetOf({ agents: [agentWith([], { maxUsd: 100 })], script: () => say('Done.') });

  await expect(fleet.backlogs.start(march(rows))).rejects.toThrow('(a large text was lost on its way): send it again.');
  await runBacklog(fleet, march(rows));

  expect((await resultsOf(fleet)).map(({ cells }) => cells)).toEqual(rows);
});

test('a result that was saved before a write is kept once, when its step is over', async () => {
  const tools = [spyTool('look', 'read', () => large('look')), spyTool('pay', 'once')];
  const fleet = await fleetOf({ agents: [agentWith(tools)], script: [callTools(['look'], ['pay']), say('Done.')] });
  await fleet.run('Pay');
  expect(await fleet.store.redis.keys(fleet.store.key('text:*'))).toHaveLength(1);
});
