import { enqueue, untilEnded } from '../world/requests.ts';

export const TOOL_FAULTS = {
  'tool-hangs': { share: 4, inject: goalWith('hang') },
  'tool-blocks-event-loop': { share: 2, lane: 'freeze', inject: goalWith('block') },
  'tool-throws-outside-promise': { share: 1, inject: goalWith('throw') },
  'tool-leaves-a-rejection': { share: 2, inject: goalWith('reject') },
  'loop-with-fresh-ids': { share: 1, inject: hopelessGoal('spin') },
  'goal-always-gets-403': { share: 1, inject: hopelessGoal('forbidden') },
  'tool-always-kills': { share: 1, lane: 'poison', inject: goalWith('poison', { toItsEnd: true }) },
};

/** One more goal, which can never get past this move. */
function hopelessGoal(move) {
  let count = 0;
  return async (world) => {
    const id = `${move}-${count++}`;
    await enqueue(world, id, ['pay', move]);
    await untilEnded(world, id);
  };
}

/** One more goal, in the middle of whose plan a tool misbehaves. */
function goalWith(move, { toItsEnd = false } = {}) {
  let count = 0;
  return async (world) => {
    const id = `${move}-${count++}`;
    const hasEnded = async () => /completed|failed/.test((await world.fleet.get(id)).status);
    const hasMisbehaved = () => world.ledger.read('misdeed').some(({ run }) => run === id);
    await enqueue(world, id, ['pay', move, 'charge']);
    await world.until(async () => (!toItsEnd && hasMisbehaved()) || (await hasEnded()), 200);
    return hasMisbehaved();
  };
}
