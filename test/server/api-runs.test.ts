import { expect, test } from 'vitest';
import { apiFleet, subscriptions } from './api-setup.ts';

const ticket = { agent: 'helper', goal: 'Hello', id: 'ticket' };

test('a wait gives the run as it stands when the time is up, and otherwise when it ends', async () => {
  const { fleet, producer } = await apiFleet({ workers: 0 });
  await fleet.enqueue(ticket);
  expect(await producer('GET /v1/runs/ticket?wait=0.01')).toMatchObject({ status: 200, body: { status: 'queued' } });

  const waiting = producer('GET /v1/runs/ticket?wait=600');
  await fleet.startWorker();

  expect((await waiting).body).toMatchObject({ status: 'completed', output: 'Done.' });
  expect((await producer('GET /v1/runs/ticket?wait=soon')).body.fields).toEqual(['wait']);
  expect((await producer('GET /v1/runs/other?wait=600')).status).toBe(404);
});

test('a caller who hangs up leaves no subscription behind', async () => {
  const { fleet, raw, logger } = await apiFleet({ workers: 0 });
  await fleet.enqueue(ticket);
  const caller = new AbortController();
  for (const path of ['?wait=600', '/events'])
    raw('producer', `GET /v1/runs/ticket${path}`, { signal: caller.signal })
      .then((response) => response.text())
      .catch(() => {});
  await expect.poll(() => subscriptions(fleet)).toHaveLength(2);

  caller.abort();

  await expect.poll(() => subscriptions(fleet)).toEqual([]);
  expect(logger.error).not.toHaveBeenCalled();
});

test('closing the server answers waits and cuts streams', async () => {
  const { fleet, producer, raw, server } = await apiFleet({ workers: 0 });
  await fleet.enqueue(ticket);
  const waiting = producer('GET /v1/runs/ticket?wait=600');
  const stream = (await raw('producer', 'GET /v1/runs/ticket/events')).text().catch(() => 'cut');
  await expect.poll(() => subscriptions(fleet)).toHaveLength(2);

  await server.close();

  expect(await waiting).toMatchObject({ status: 200, body: { status: 'queued' } });
  expect(await stream).toBe('cut');
});

test('runs are listed by filter and in pages, and can be cancelled and continued', async () => {
  const { fleet, producer } = await apiFleet({ workers: 0 });
  for (const id of ['a', 'b', 'c']) await fleet.enqueue({ ...ticket, id });

  expect((await producer('POST /v1/runs/b/cancel')).body.status).toBe('cancelled');
  const { body: first } = await producer('GET /v1/runs?agent=helper&status=queued&limit=1');
  const { body: rest } = await producer(`GET /v1/runs?status=queued&cursor=${first.cursor}`);

  expect([first, rest]).toMatchObject([{ items: [{ id: 'c' }] }, { items: [{ id: 'a' }], cursor: null }]);
  expect((await producer('GET /v1/runs?status=done&limit=0')).body.fields.sort()).toEqual(['limit', 'status']);
  expect((await producer('POST /v1/runs/b/messages', { text: 'Go on' })).body).toMatchObject({
    status: 'queued',
    unread: 1,
  });
  expect((await producer('POST /v1/runs/b/messages', { text: ' ' })).body.fields).toEqual(['text']);
});

test('an approver approves, denies and resolves, and the operator reads the record', async () => {
  const { fleet, approver, operator } = await apiFleet();

  for (const [goal, action, options, kind] of [
    ['pay', 'approve', {}, 'approved'],
    ['pay', 'deny', { reason: 'Too much.' }, 'denied'],
    ['doubt', 'resolve', { happened: true, result: 'sent' }, 'happened'],
  ]) {
    const { id } = await fleet.enqueue({ agent: 'helper', goal });
    const [{ callId }] = (await approver(`GET /v1/runs/${id}?wait=600`)).body.pending;
    const call = `POST /v1/runs/${id}/calls/${callId}`;

    expect((await approver(`${call}/${action}`, { by: 'ops', ...options })).status).toBe(200);
    expect((await approver(`${call}/${action === 'deny' ? 'approve' : 'deny'}`)).status).toBe(409);
    expect((await approver(`${call}x/approve`)).status).toBe(404);
    expect((await approver(`GET /v1/runs/${id}?wait=600&until=ended`)).body.status).toBe('completed');
    expect((await operator(`GET /v1/runs/${id}/calls`)).body).toMatchObject([{ decision: { kind, by: 'ops' } }]);
  }
});

test('the operator pauses, sees the status, and redrives and removes dead letters', async () => {
  const { fleet, operator } = await apiFleet();
  for (const id of ['a', 'b', 'c']) await fleet.run('fail', { id });

  expect((await operator('POST /v1/pause?agent=other')).status).toBe(400);
  expect((await operator('POST /v1/pause', { agent: 'helper' })).status).toBe(204);
  expect((await operator('GET /v1/status')).body.agents).toMatchObject([{ paused: true, deadLetters: 3, workers: 1 }]);
  expect((await operator('GET /v1/dead-letters?limit=1')).body.items).toMatchObject([{ id: 'c' }]);
  expect((await operator('GET /v1/dead-letters/groups?agent=helper')).body).toMatchObject([{ count: 3 }]);

  expect((await operator('GET /v1/dead-letters/other/payload')).status).toBe(404);
  expect((await operator('POST /v1/runs/a/redrive', { restart: true })).body.status).toBe('queued');
  expect((await operator('POST /v1/runs/a/redrive')).status).toBe(409);
  expect((await operator('POST /v1/dead-letters/remove')).status).toBe(400);
  expect((await operator('POST /v1/dead-letters/remove', { ids: ['b'] })).body.ids).toEqual(['b']);
  expect((await operator('POST /v1/dead-letters/redrive', { all: true })).body.ids).toEqual(['c']);

  await operator('POST /v1/resume', { agent: 'helper' });
  expect((await fleet.wait('c')).status).toBe('failed');
});
