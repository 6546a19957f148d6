import { addToGoalsQueue, cancel, enqueue, sendFollowUp, untilEnded } from '../world/requests.ts';

const GOALS_A_GROUP = 4;
let count = 0;

export const PRODUCER_FAULTS = {
  'follow-up-redelivered': { share: 4, inject: redeliver },
  'group-cancelled-by-library': { share: 2, inject: cancelInGroup(enqueue) },
  'group-cancelled-by-goals-queue': {
    share: 2,
    // Odd, and past 2^53, so that any rounding changes it.
    inject: cancelInGroup((world, id, plan, fields) =>
      addToGoalsQueue(world, id, plan, { ...fields, tenant: `${2n ** 62n + 2n * BigInt(count++) + 1n}` }),
    ),
  },
};

/** One message comes three times: twice at once while the run works, and again after its end. */
async function redeliver(world, { dawdle }) {
  const id = `talk-${count++}`;
  await enqueue(world, id, ['look', 'pay']);
  await dawdle(500);
  await Promise.all([sendFollowUp(world, id), sendFollowUp(world, id)]);
  await untilEnded(world, id);
  await sendFollowUp(world, id);
}

/** Goals that must run one at a time. The first is cancelled while its child writes, and another at any moment. */
function cancelInGroup(send) {
  return async (world, { below, dawdle }) => {
    const group = `account-${count++}`;
    const ids = Array.from({ length: GOALS_A_GROUP }, (_, place) => `${group}.${place}`);
    for (const id of ids) await send(world, id, ['post', 'handOver'], { agent: 'teller', group });

    const hasChildBegun = () => world.ledger.read('once').some(({ by }) => by === `${ids[0]}/2/post`);
    await world.until(hasChildBegun, 10);
    await cancel(world, ids[0]);
    await dawdle(500);
    await cancel(world, ids[2 + below(2)]);
  };
}

/** Sets runs up, and gives a function that sends a goal, a message and a cancel at one moment. */
export async function prepareRequests(world) {
  const [fresh, told, unwanted] = ['fresh', 'told', 'unwanted'].map((name) => `${name}-${count++}`);
  await enqueue(world, told, ['look']);
  await enqueue(world, unwanted, ['pay'], { delayMs: 10_000 });
  return () => Promise.all([enqueue(world, fresh, ['charge']), sendFollowUp(world, told), cancel(world, unwanted)]);
}
