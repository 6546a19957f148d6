import type { Marks, OpenStep } from '../../run/journal.ts';
import { readJson } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';

/** From the fields of `step:<id>`. */
export async function resolveOpenStep(store: Store, fields: Record<string, string>): Promise<OpenStep | undefined> {
  if (!fields.reply) return undefined;
  const reply = await readJson<OpenStep['reply']>(store, fields.reply);
  const step: OpenStep = {
    reply,
    outcomes: new Map(),
    intents: new Map(),
    marks: new Map(),
    abandoned: 'abandoned' in fields,
  };
  for (const [field, value] of Object.entries(fields)) {
    const [kind, callId = ''] = field.split(':');
    const mark = (more: Marks): unknown => step.marks.set(callId, { ...step.marks.get(callId), ...more });
    if (kind === 'outcome') step.outcomes.set(callId, await readJson(store, value));
    else if (kind === 'intent') step.intents.set(callId, value);
    else if (kind === 'asked') mark({ asked: JSON.parse(value).input });
    else if (kind === 'decisions') mark({ decisions: JSON.parse(`[${value}]`) });
    else if (kind === 'child' || kind === 'doubt') mark({ [kind]: value });
  }
  return step;
}
