// A parent that fails leaves its children at work, since a redrive will want their answers.
import { say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { flag } from '../../src/store/lua/replies.ts';
import { finishRun, testScript } from '../support/lua.ts';
import { until } from '../support/processes.ts';
import { childrenOf, family, familyFleet, isParent, numbered } from './setup.ts';

const beginDeleting = testScript(
  'begin-deleting',
  "return require('lib/deleting').delete(require('lib/runs').load(args.id))",
  { args: { id: 'text' }, reply: flag },
);

async function failedParent(children, start) {
  const fleet = await familyFleet(family(), numbered(children), () => say('Found.'), { lockMs: 1000 });
  await fleet.pause('scout');
  await start(fleet);
  const { id } = await until(async () => (await fleet.list({ agent: 'helper', reason: 'children' })).items[0]);
  await finishRun(fleet.store, { id, status: 'failed', reason: 'timeout', message: 'Too slow.' });
  return { fleet, id };
}

const askedByChildren = ({ claude }) => claude.requests.filter((request) => !isParent(request));

test('a deletion that is cut short has stopped every child, and retention finishes it', async () => {
  const { fleet, id } = await failedParent(160, (fleet) => fleet.enqueue({ agent: 'helper', goal: 'Go' }));

  expect(await beginDeleting(fleet.store, { id })).toBe(false);
  await fleet.resume('scout');

  await expect.poll(async () => (await fleet.list()).items).toEqual([]);
  expect(askedByChildren(fleet)).toEqual([]);
  expect((await fleet.deadLetters.list()).items).toEqual([]);
});

test.each([false, true])("cancelling a backlog ends a failed row's child (paused: %s)", async (paused) => {
  const backlog = { name: 'march', agent: 'helper', rows: [{ n: 1 }], maxUsd: 5 };
  const { fleet, id } = await failedParent(1, (fleet) => fleet.backlogs.start(backlog));
  if (paused) {
    await fleet.backlogs.pause('march');
    await fleet.resume('scout');
    await expect.poll(() => childrenOf(fleet, id)).toMatchObject([{ reason: 'paused' }]);
  }

  await fleet.backlogs.cancel('march');
  await fleet.resume('scout');

  await expect.poll(() => childrenOf(fleet, id)).toMatchObject([{ status: 'cancelled' }]);
  expect(askedByChildren(fleet)).toEqual([]);
});
