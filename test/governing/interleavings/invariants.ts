// Each gives what breaks it, once every run has ended.
import { isDeepStrictEqual } from 'node:util';
import { TOOLS } from './agent.ts';

export const INVARIANTS = {
  'every request is valid': ({ fleet }) => fleet.claude.rejected,

  'no once effect happens twice': ({ effects }) =>
    effects
      .filter(({ tool }) => TOOLS[tool].effect === 'once')
      .filter(({ key }, index, all) => all.findIndex((effect) => effect.key === key) < index),

  'no unapproved effect happens': ({ effects, approvals }) =>
    effects
      .filter(({ tool, input }) => TOOLS[tool].needsApproval?.(input))
      .filter(({ callId, input, approved }) => !approved || !isDeepStrictEqual(approvals.get(callId), input)),

  'nobody is asked what has been decided': ({ sightings }) => sightings,

  'no accepted message is lost, doubled or reordered': (world) =>
    inEachRun(world, ({ id }, events) => {
      const [sent, recorded] = [world.messages.get(id), textsOf(events)];
      // A restart begins a new conversation, with only the messages that had no reply yet.
      const restart = events.findLastIndex(({ type }) => type === 'restart');
      const answered = events.slice(0, restart + 1).findLastIndex(({ step }) => step && !step.dropped);
      const owed = textsOf(events.slice(answered + 1));
      const read = mostReadBy(world.fleet.claude, id, sent.at(-1));
      return isDeepStrictEqual([recorded, read], [sent, owed]) ? [] : [{ id, sent, recorded, owed, read }];
    }),

  'every wait and every end has a reason, which is never a fault of ours': (world) =>
    inEachRun(world, ({ id }, events) =>
      events
        .filter(({ type, status }) => type === 'status' && status !== 'queued' && status !== 'running')
        .filter(({ reason }) => !reason || reason === 'internal_error')
        .map((event) => ({ ...event, id })),
    ),

  'every child was started by a call of its parent, and none is a dead letter': async (world) => {
    const { items: letters } = await world.fleet.deadLetters.list({ agent: 'scout' });
    const strays = await inEachRun(world, ({ id, children }, events) => {
      const started = new Set(events.flatMap(({ step }) => step?.calls ?? []).flatMap(({ childId }) => childId ?? []));
      return started.size === children ? [] : [{ id, children, started }];
    });
    return [...letters, ...strays];
  },

  'every run can be finished': async (world) => (await world.allRuns()).filter(({ status }) => status !== 'completed'),
};

async function inEachRun(world, check) {
  const runs = await world.allRuns();
  return (await Promise.all(runs.map(async (run) => check(run, (await world.fleet.timeline(run.id)).events)))).flat();
}

function textsOf(events) {
  return events.filter(({ type }) => type === 'message').map(({ text }) => text);
}

/** The follow-ups in the run's request that has the last of them. */
function mostReadBy({ requests }, id, last) {
  return requests
    .filter(({ body }) => body?.messages[0].content[0].text === id)
    .map(({ body }) => JSON.stringify(body.messages).match(/Follow-up \d+\./g) ?? [])
    .findLast((texts) => texts.includes(last));
}
