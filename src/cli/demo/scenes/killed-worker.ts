import { duration } from '../../../base/figures.ts';
import type { Call } from '../../../run/run.ts';
import { callTool, say } from '../../../testing/index.ts';
import { paint, print } from '../../print/terminal.ts';
import { aside, claim } from '../narration.ts';
import { describeRefunds, type RefundRequest } from '../payments.ts';
import { LOCK_MS, type Scene, type Stage } from '../stage.ts';
import type { WorkerProcess } from '../worker-process.ts';

const RUN_ID = 'killed-worker';

interface Crash {
  victim: WorkerProcess;
  /** The refund, as the run's record had it once the worker was dead. */
  call?: Call;
}

export const killedWorker: Scene = {
  title: 'A worker is killed in the middle of a refund',

  async play(stage) {
    const { payments, fleet, workers } = stage;
    const before = { refunds: payments.ledger.length, requests: payments.requests.length };
    let crash: Promise<Crash | undefined> | undefined;
    payments.beforeAnswer = (request) => (crash ??= killCaller(stage, request));

    const run = await stage.run(RUN_ID, 'cus_2', 'Order B-40 is on my statement twice.', [
      callTool('list_transactions', { customerId: 'cus_2' }),
      callTool('refund', { chargeId: 'ch_4', cents: 12_000 }),
      say('Order B-40 was charged twice, as ch_3 and ch_4. I refunded ch_4 in full.'),
    ]);

    const { victim, call } = (await crash) ?? {};
    const { events } = await fleet.timeline(RUN_ID);
    const lastStep = events.findLast((event) => event.type === 'step')?.step;
    const finisher = workers.find((worker) => worker !== victim && worker.id === lastStep?.worker);
    const keys = payments.requests.slice(before.requests).map(({ key }) => key);
    const refunds = payments.ledger.slice(before.refunds);

    claim(call?.result === null, 'The kill fell after the payment, and before its result was saved.');
    claim(run.status === 'completed' && Boolean(finisher), `The run was finished by ${finisher?.name ?? 'the other'}.`);
    claim(
      keys.length > 1 && new Set(keys).size === 1,
      `The service was asked ${keys.length} times, with the same idempotency key.`,
    );
    claim(refunds.length === 1, `The payments ledger has one new refund: ${describeRefunds(refunds)}.`);
  },
};

/** The service has paid, and holds its answer back until the worker that asked is dead. */
async function killCaller(stage: Stage, { userAgent, refund }: RefundRequest): Promise<Crash | undefined> {
  const victim = stage.workers.find(({ pid }) => userAgent.endsWith(`/${pid}`));
  if (!victim) return undefined;
  await victim.kill();

  print('', `  The service has just paid ${describeRefunds([refund])}.`);
  print(paint('red', `  SIGKILL to ${victim.name} (pid ${victim.pid}), before it hears the answer.`));
  aside(`  Its lock runs out within ${duration(LOCK_MS)}, and then the step is free to take.\n`);
  return { victim, call: (await stage.fleet.calls(RUN_ID)).findLast(({ tool }) => tool === 'refund') };
}
