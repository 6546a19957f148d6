import { createParser } from 'eventsource-parser';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventSchema } from '../../src/server/api/schemas.ts';
import { apiFleet } from './api-setup.ts';

async function eventsOf(response) {
  const events = [];
  const onEvent = ({ id, event, data }) => {
    events.push(JSON.parse(data));
    expect(events.at(-1)).toMatchObject({ id: Number(id), type: event });
  };
  createParser({ onEvent }).feed(await response.text());
  return events;
}

test('a stream follows a run through an approval to its end, and resumes after any event', async () => {
  const { fleet, raw } = await apiFleet();
  const { id, pending } = await fleet.run('pay');
  const watch = (headers) => raw('operator', `GET /v1/runs/${id}/events`, { headers });
  const live = await watch();
  await fleet.approve(id, pending[0].callId);

  const events = await eventsOf(live);

  expect(live.headers.get('content-type')).toBe('text/event-stream');
  expect(events).toEqual((await fleet.timeline(id)).events);
  expect(events.map((event) => eventSchema.parse(event))).toEqual(events);
  for (const [index, event] of events.entries()) {
    expect(await eventsOf(await watch({ 'last-event-id': event.id }))).toEqual(events.slice(index + 1));
  }
  expect((await watch({ 'last-event-id': events.at(-1).id })).status).toBe(204);
  expect((await watch({ 'last-event-id': 'latest' })).status).toBe(400);
  expect((await raw('producer', 'GET /v1/runs/other/events')).status).toBe(404);
});

test("only the operator sees results and exceptions, and nobody the run's context", async () => {
  const { fleet, raw } = await apiFleet();

  for (const goal of ['look', 'break', 'doubt']) {
    const { id, pending } = await fleet.run(goal, { context: { tenant: 'TENANT' } });
    const seenBy = async (role, paths) =>
      (await Promise.all(paths.map(async (path) => (await raw(role, `GET /v1/runs${path}`)).text()))).join();
    expect(await seenBy('producer', ['', `/${id}`])).not.toMatch(/SECRET|TENANT/);
    for (const { callId } of pending) await fleet.resolve(id, callId, { happened: true });

    for (const role of ['producer', 'approver', 'operator']) {
      const seen = await seenBy(role, [`/${id}/events`]);
      expect(seen).toContain(`"tool":"${goal}"`);
      expect([seen.includes('SECRET'), seen.includes('TENANT')], role).toEqual([role === 'operator', false]);
    }
  }
});

test('an event larger than any buffer arrives whole, and a quiet stream is kept alive', async () => {
  const { fleet, raw } = await apiFleet({ workers: 0 });
  const goal = 'event: forged\n\n'.repeat(500_000);
  await fleet.enqueue({ agent: 'helper', goal, id: 'ticket' });
  const large = await raw('producer', 'GET /v1/runs/ticket/events');

  vi.useFakeTimers({ toFake: ['setInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const quiet = await raw('producer', 'GET /v1/runs/ticket/events', { headers: { 'last-event-id': '0' } });
  vi.advanceTimersByTime(15_000);
  expect(Buffer.from((await quiet.body.getReader().read()).value).toString()).toBe(': keep-alive\n\n');

  await fleet.cancel('ticket');
  expect(await eventsOf(large)).toMatchObject([{ goal }, { status: 'cancelled' }]);
});
