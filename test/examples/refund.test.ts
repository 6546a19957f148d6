import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import agent from '../../jobs/refund.ts';
import { PaymentsService } from '../../tools/payments/service.ts';
import { fleetOf } from '../support/fleet.ts';

const support = { shop: 'harbour', role: 'support' };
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
  const calls = await callsOf([callTool('get_customer', customer), callTool('list_transactions', customer), refund()]);

  expect(payments.ledger).toEqual([{ id: 're_1', chargeId: 'ch_2', cents: 4900 }]);
  expect(calls[0].result.email).toBe('cus_1@example.com');
  expect(calls[1].result.map(({ id }) => id)).toEqual(['ch_1', 'ch_2']);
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

test('only support may refund, and only in its own shop', async () => {
  const { payments, callsOf } = await start();
  expect(await callsOf([refund()], { ...support, role: 'guest' })).toMatchObject([{ error: { code: 'unauthorized' } }]);
  expect(await callsOf([refund()], { ...support, shop: 'x' })).toMatchObject([{ error: { code: 'no_such_charge' } }]);
  expect((await callsOf([refund()], {}))[0].error).not.toBeNull();
  expect(payments.ledger).toEqual([]);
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
    return (await fetch(`${url}/refunds?shop=harbour`, { method: 'POST', headers: { 'idempotency-key': key }, body }))
      .status;
  };
  expect([await post('', 1), await post('a', -1), await post('a', 0.5)]).toEqual([400, 400, 400]);
  expect([await post('a', 4000), await post('a', 4000), await post('a', 900)]).toEqual([200, 200, 409]);
  expect(await post('b', 901)).toBe(422);
  expect(payments.ledger).toHaveLength(1);
});
