import { defineAgent } from 'stepherd';
import { say, startTestFleet } from 'stepherd/testing';

const [GOALS, AT_ONCE, SINGLES] = [100_000, 500, 9];

export const about = "how long one tenant's single goal takes behind another's 100,000";

export async function run({ limitMs, signal: interrupted }) {
  const signal = AbortSignal.any([interrupted, AbortSignal.timeout(limitMs)]);
  const agents = [defineAgent({ name: 'helper', model: 'claude-opus-5-6' })];
  const fleet = await startTestFleet({ agents, script: [say('Done.')] });
  try {
    await timeSingles('alone', fleet, signal);
    await fleet.workers[0].close();

    const started = performance.now();
    for (let sent = 0; sent < GOALS; sent += AT_ONCE) {
      signal.throwIfAborted();
      const enqueue = () => fleet.enqueue({ agent: 'helper', goal: 'One of many.', group: 'large' });
      await Promise.all(Array.from({ length: AT_ONCE }, enqueue));
    }
    const jobs = await fleet.store.queue('helper').count();
    console.log(`${GOALS} goals enqueued in ${((performance.now() - started) / 1000).toFixed(1)} s hold ${jobs} jobs`);

    await fleet.startWorker();
    await timeSingles(`behind ${GOALS}`, fleet, signal);
    console.log(`${(await fleet.status()).agents[0].runs.queued} were still queued`);
    return true;
  } catch (error) {
    console.log(`Did not finish: ${(signal.reason ?? error).message}`);
    return false;
  } finally {
    await fleet.close();
  }
}

async function timeSingles(label, fleet, signal) {
  const times = [];
  while (times.length < SINGLES) {
    const started = performance.now();
    const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Just one.', group: 'small' });
    await fleet.wait(id, { signal });
    times.push(Math.round(performance.now() - started));
  }
  times.sort((a, b) => a - b);
  console.log(`${label}: median ${times[SINGLES >> 1]} ms, slowest ${times.at(-1)} ms, of ${SINGLES}`);
}
