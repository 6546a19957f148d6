import { expect, test } from 'vitest';
import { apiFleet } from './api-setup.ts';

test('an answer to an earlier attempt is refused, and runs nothing again', async () => {
  const { fleet, approver } = await apiFleet();
  const { id } = await fleet.run('doubt');
  const [{ callId, attempt }] = (await approver(`GET /v1/runs/${id}`)).body.pending;
  const answer = () => approver(`POST /v1/runs/${id}/calls/${callId}/resolve`, { happened: false, attempt });

  expect(await answer()).toMatchObject({ status: 200 });
  await expect.poll(async () => (await fleet.get(id)).pending[0]?.attempt).toBe(2);

  expect(await answer()).toMatchObject({ status: 409 });
  expect((await fleet.get(id)).pending).toMatchObject([{ attempt: 2 }]);
});

test('a message that is sent again is taken once, by its id or by its header', async () => {
  const { fleet, producer } = await apiFleet();
  const { id } = await fleet.run('Hello');
  const send = (body, headers) => producer(`POST /v1/runs/${id}/messages`, body, { headers });

  await send({ text: 'And this?', messageId: 'first' }, { 'Idempotency-Key': 'ignored' });
  await send({ text: 'And this?', messageId: null }, { 'Idempotency-Key': 'first' });
  expect(await send({ text: 'Or this?', messageId: 'first' })).toMatchObject({ status: 409 });

  await fleet.wait(id);
  expect((await fleet.timeline(id)).events.filter(({ type }) => type === 'message')).toHaveLength(1);
});

test('null for an optional field means absent in every body', async () => {
  const { fleet, operator } = await apiFleet();
  const goal = { agent: 'helper', goal: 'doubt', id: null, context: null, group: null };
  const keyed = (key) => ({ headers: { 'Idempotency-Key': key } });
  expect((await operator('POST /v1/runs', goal, keyed('a'))).body).toMatchObject({ id: 'a' });
  expect((await operator('POST /v1/runs', [goal], keyed('b'))).body).toMatchObject([{ run: { id: 'b/0' } }]);

  const [{ callId }] = (await fleet.wait('a')).pending;
  const bodies = {
    [`runs/a/calls/${callId}/resolve`]: { happened: false, result: null, by: null, attempt: null },
    'runs/a/cancel': { by: null, reason: null },
    'dead-letters/redrive': { all: true, ids: null, limit: null, dryRun: null },
    backlogs: { name: 'b', agent: 'helper', maxUsd: 1, rows: [{ n: 1 }], goal: null, mode: null },
  };
  for (const [path, body] of Object.entries(bodies))
    expect(await operator(`POST /v1/${path}`, body)).toMatchObject({ status: 200 });
  expect((await operator('POST /v1/runs/a/cancel', { resaon: null })).body).toMatchObject({ fields: ['resaon'] });
});
