import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import agent from '../../jobs/refund.ts';
import { PaymentsService } from '../../tools/payments/service.ts';
import { fleetOf } from '../support/fleet.ts';

const support = { shop: 'harbour', role: 'support', customerId: 'cus_1' };
const refund = (cents = 4900) => callTool('refund', { chargeId: 'ch_2', cents });

async function start() {
  const payments = new PaymentsService();
  const url = await payments.listen();
  vi.stubEnv('PAYMENTS_URL', url);
  onTestFinished(() => {
    payments.close();
    vi.unstubAllEnvs();
  });
  const fleet = await fleetOf({ agents: [agent] });
  const callsOf = async (turns, context = support) => {
    fleet.claude.script([...turns, say('Done.')]);
    return fleet.calls((await fleet.run('cus_1 was charged twice', { context })).id);
  };
  return { payments, url, fleet, callsOf };
}

test('a double charge is looked up and refunded, and the model sees no contact details', async () => {
  const { payments, fleet, callsOf } = await start();
  const customer = { customerId: 'cus_1' };
  const calls = await callsOf([callTool('list_transactions', customer), refund()]);

  expect(payments.ledger).toEqual([{ id: 're_1', chargeId: 'ch_2', cents: 4900 }]);
  expect(JSON.stringify(fleet.claude.requests)).toContain('Customer cus_1, on the monthly plan');
  expect(calls[0].result.map(({ id }) => id)).toEqual(['ch_1', 'ch_2']);
  expect(JSON.stringify(fleet.claude.requests)).not.toMatch(/example\.com|harbour/);
});

test('a second ticket cannot refund the same charge, even for another amount', async () => {
  const { payments, callsOf } = await start();
  await callsOf([refund(1000)]);
  expect(await callsOf([refund(2000)])).toMatchObject([{ replayed: true, result: { cents: 1000 } }]);
  expect(payments.requests).toHaveLength(1);
});

test('more than was charged is refused, and the right amount then goes through', async () => {
  const { payments, callsOf } = await start();
  expect(await callsOf([refund(4901), refund()])).toMatchObject([
    { error: { code: 'amount_too_large' } },
    { error: null },
  ]);
  expect(payments.ledger).toMatchObject([{ cents: 4900 }]);
});

test("only support may refund, and only the ticket's own customer", async () => {
  const { payments, callsOf } = await start();
  expect(await callsOf([refund()], { ...support, role: 'guest' })).toMatchObject([{ error: { code: 'unauthorized' } }]);
  const turns = [callTool('list_transactions', { customerId: 'cus_1' }), refund()];
  expect(await callsOf(turns, { ...support, customerId: 'cus_2' })).toMatchObject([
    { error: { code: 'unauthorized' } },
    { error: { code: 'no_such_charge' } },
  ]);
  expect(payments.ledger).toEqual([]);
});

test('a customer whom the shop does not know costs no model call', async () => {
  const { fleet } = await start();
  expect(await fleet.run('Refund me', { context: { ...support, shop: 'x' } })).toMatchObject({
    reason: 'prepare_failed',
  });
  expect(await fleet.run('Refund me', { context: {} })).toMatchObject({ reason: 'invalid_context' });
  expect(fleet.claude.requests).toEqual([]);
});

test('two refunds that pass the limit only together wait for approval at the second', async () => {
  const { payments, fleet } = await start();
  fleet.claude.script([
    ...['ch_3', 'ch_4'].map((chargeId) => callTool('refund', { chargeId, cents: 12_000 })),
    say('Done.'),
  ]);
  const { id, pending } = await fleet.run('Refund both', { context: { ...support, customerId: 'cus_2' } });
  expect(pending).toMatchObject([{ reason: 'approval', input: { chargeId: 'ch_4' } }]);
  expect(payments.ledger).toHaveLength(1);

  await fleet.approve(id, pending[0].callId);
  expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
  expect(payments.ledger).toHaveLength(2);
});

test('a ticket that the transactions do not bear out can be escalated', async () => {
  const { fleet } = await start();
  fleet.claude.script([callTool('escalate', { reason: 'No such order.', unresolved: 'Find order Z-1.' })]);
  const run = await fleet.run('Refund Z-1', { context: support });
  expect(run).toMatchObject({ status: 'escalated', unresolved: 'Find order Z-1.' });
});

test('a refund whose every answer is lost is found in the ledger, with no person', async () => {
  const { payments, callsOf } = await start();
  payments.beforeAnswer = vi.fn().mockRejectedValue(new Error('lost'));
  expect(await callsOf([refund()])).toMatchObject([{ reconciled: true, result: { id: 're_1' } }]);
  expect(payments.ledger).toHaveLength(1);
});

test('a refund that is paid but answered with a 500 is asked for again, and paid once', async () => {
  const { payments, callsOf } = await start();
  payments.beforeAnswer = vi.fn().mockRejectedValueOnce(new Error('lost'));
  expect(await callsOf([refund()])).toMatchObject([{ error: null, result: { id: 're_1' } }]);
  expect(payments.requests).toHaveLength(2);
  expect(payments.ledger).toHaveLength(1);
});

test('the service guards its own keys and amounts', async () => {
  const { payments, url } = await start();
  const post = async (key, cents) => {
    const body = JSON.stringify({ chargeId: 'ch_2', cents });
    return (
      await fetch(`${url}/refunds?shop=harbour&customerId=cus_1`, {
        method: 'POST',
        headers: { 'idempotency-key': key },
        body,
      })
    ).status;
  };
  expect([await post('', 1), await post('a', -1), await post('a', 0.5)]).toEqual([400, 400, 400]);
  expect([await post('a', 4000), await post('a', 4000), await post('a', 900)]).toEqual([200, 200, 409]);
  expect(await post('b', 901)).toBe(422);
  expect(payments.ledger).toHaveLength(1);
});
