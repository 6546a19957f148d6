/** Sub-agents. A child is a run like any other, with a `parent` and a `root`. */
import { z } from 'zod';
import { stringify } from '../../base/json.ts';
import { LIMITS } from '../../base/limits.ts';
import type { ChildRequest, ChildState } from '../../loop/ports.ts';
import { goalEntry } from '../../run/journal-format.ts';
import type { Reason, Status } from '../../run/run.ts';
import { type Cap, capsToInherit, toNano } from '../limits/caps.ts';
import { maybeText, named, textOf } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { readJson } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { newUid } from './create.ts';
import { type Claim, FENCED, under } from './fence.ts';

export interface Allowance {
  /** The caps that the parent is under, which its children are too. */
  caps: Cap[];
  /** What all its children together may spend. */
  own: Cap & { limitUsd: number };
}

const REFUSALS = {
  taken: 'Another run has the id that this sub-agent would have.',
  deep: `Sub-agents go only ${LIMITS.childDepth} deep. Do this yourself.`,
  busy: `Only ${LIMITS.childrenAtOnce} sub-agents can work at once. Ask for this one again.`,
  many: `This run has had its ${LIMITS.descendants} sub-agents. Do this yourself.`,
};

const start = script('runs/start-child', {
  args: {
    ...FENCED,
    id: 'text',
    uid: 'text',
    callId: 'text',
    agent: 'text',
    namesakes: 'text',
    caps: 'text',
    treeScope: 'text',
    treeLimit: 'text',
    goalEntry: 'large',
  },
  reply: named(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('working') }),
      z.object({ kind: z.literal('interrupted') }),
      z.object({ kind: z.literal('refused'), why: textOf<keyof typeof REFUSALS>() }),
      z.object({
        kind: z.literal('ended'),
        status: textOf<Status>(),
        reason: textOf<Reason>(),
        message: z.string(),
        output: maybeText,
        unresolved: maybeText,
      }),
    ]),
  ),
});

export async function startChild(
  store: Store,
  claim: Claim,
  request: ChildRequest,
  { caps, own }: Allowance,
): Promise<ChildState> {
  const child = await start(store, {
    ...request,
    ...under(claim),
    uid: newUid(),
    namesakes: JSON.stringify(request.namesakes),
    caps: capsToInherit([...caps, own]),
    treeScope: own.key,
    treeLimit: String(toNano(Math.max(own.limitUsd, 0))),
    goalEntry: goalEntry(stringify(request.goal)),
  });
  if (child.kind === 'refused') return { kind: 'refused', message: REFUSALS[child.why] };
  if (child.kind !== 'ended') return child;
  return {
    ...child,
    output: child.output ? await readJson(store, child.output) : null,
    unresolved: child.unresolved ?? null,
  };
}
