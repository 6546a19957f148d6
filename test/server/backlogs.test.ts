import { expect, test } from 'vitest';
import { apiFleet } from './api-setup.ts';

const rowsOf = (...goals) => goals.map((text, index) => ({ id: `r${index}`, text }));
const backlog = { name: 'march', agent: 'helper', idColumn: 'id', goal: '{{text}}', maxUsd: 5 };

test('a backlog is started, read page by page, redriven and deleted over HTTP', async () => {
  const { fleet, operator } = await apiFleet();

  const started = await operator('POST /v1/backlogs', { ...backlog, rows: rowsOf('one', 'fail', 'three') });
  expect(started.body).toMatchObject({ name: 'march', rows: { total: 3 } });
  await fleet.backlogs.wait('march');

  const { body: listed } = await operator('GET /v1/backlogs');
  expect(listed).toMatchObject([{ status: 'finished', rows: { completed: 2, failed: 1 } }]);
  const { body: first } = await operator('GET /v1/backlogs/march/rows?limit=2');
  expect(first.items).toMatchObject([{ cells: { text: 'one' }, output: 'Done.' }, { status: 'failed' }]);
  const { body: rest } = await operator(`GET /v1/backlogs/march/rows?limit=1&cursor=${first.cursor}`);
  expect(rest).toMatchObject({ items: [{ id: 'r2' }], cursor: null });

  expect((await operator('POST /v1/backlogs/march/redrive')).body).toEqual({ count: 1 });
  await fleet.backlogs.wait('march');
  expect((await operator('DELETE /v1/backlogs/march')).status).toBe(204);
  expect((await operator('GET /v1/backlogs/march')).status).toBe(404);
});

test('a backlog is paused, given a new cap and cancelled, and its paths never cross HTTP', async () => {
  const { fleet, operator } = await apiFleet({ workers: 0 });
  const files = { out: '/exports/march.csv' };
  await fleet.backlogs.start({ ...backlog, rows: rowsOf('one'), files });

  expect((await operator('DELETE /v1/backlogs/march')).status).toBe(409);
  expect((await operator('POST /v1/backlogs/march/pause')).body.status).toBe('paused');
  expect((await operator('POST /v1/backlogs/march/resume', { files })).status).toBe(400);
  expect((await operator('POST /v1/backlogs', { ...backlog, rows: rowsOf('one'), files })).status).toBe(400);
  const { body } = await operator('POST /v1/backlogs/march/resume', { maxUsd: 9 });
  expect(body).toMatchObject({ status: 'running', maxUsd: 9 });
  expect(body).not.toHaveProperty('files');
  expect((await operator('POST /v1/backlogs/march/cancel')).body.status).toBe('cancelled');
  expect((await operator('POST /v1/backlogs/march/resume')).status).toBe(409);
});

test('a bad row is named, and nothing is taken in', async () => {
  const { fleet, operator } = await apiFleet({ workers: 0 });

  const { status, body } = await operator('POST /v1/backlogs', { ...backlog, rows: [...rowsOf('a'), ...rowsOf('b')] });

  expect([status, body.detail]).toEqual([400, expect.stringMatching(/row 2.*r0/i)]);
  expect(await fleet.backlogs.list()).toEqual([]);
});
