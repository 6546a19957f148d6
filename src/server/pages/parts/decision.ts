import { html } from 'hono/html';
import { fingerprint } from '../../../base/json.ts';
import type { PendingCall, Run } from '../../../run/run.ts';
import { runPath, withQuery } from '../paths.ts';
import { callAsSeen } from '../seen.ts';
import { control } from './control.ts';
import { time } from './figures.ts';
import { exact, type Markup, name } from './text.ts';
import { badge, runLink } from './widgets.ts';

/** The wait reasons that a person answers in the inbox, in the order of its sections. */
export const DECISION_KINDS = [
  {
    reason: 'outcome_unknown',
    title: 'Unknown outcomes',
    hint: 'These writes were cut off. Check what became of each.',
  },
  { reason: 'approval', title: 'Approvals', hint: 'An approved call runs with exactly the input shown.' },
] as const;

/** A call that waits for a person, with all of its input and the form that decides it. The inbox names the run. */
export function decisionCard(run: Run, call: PendingCall, runName?: Markup): Markup {
  const { callId, tool, input, reason, runId, attempt } = call;
  const from = runName && 'inbox';
  // A sub-agent's call is decided on its own run, because another sub-agent's may have the same id.
  const query = { call: callId, attempt, seen: callAsSeen(call), from, parent: runId && run.id };
  const button = (action: string, label: string, style?: 'primary' | 'danger'): Markup =>
    control(label, { style, action: withQuery(`${runPath(runId ?? run.id)}/${action}`, query) });
  const choices =
    reason === 'approval'
      ? html`<label class="wide">Reason, if you deny it<input name="reason" maxlength="10000" placeholder="The model reads this"></label>
          ${button('approve', 'Approve', 'primary')}${button('deny', 'Deny', 'danger')}`
      : html`<label class="wide">Its result, if it happened<input name="result" placeholder="JSON or text"></label>
          ${button('happened', 'It happened')}${button('not-happened', 'It did not: run it again')}`;

  // The disabled first button keeps Enter, pressed in a field, from approving.
  return html`<article id="call-${fingerprint([runId ?? run.id, query.seen, reason, attempt])}" class="card flagged waiting stack">
    <header class="row">
      <h3><code>${name(tool)}</code></h3>
      ${badge('waiting', reason === 'approval' ? 'needs approval' : 'may have happened')}
      ${reason === 'outcome_unknown' && attempt > 1 && badge('failed', `attempt ${attempt}`)}
      ${runId && html`<p class="quiet end">of the sub-agent ${runLink(runId)}</p>`}
      ${from && html`<p class="quiet end">${run.agent} · ${runName} · ${time(run.updatedAt)}</p>`}
    </header>
    ${exact(input)}
    <form method="post" class="fields"><button disabled hidden></button>${nameField()}${choices}</form>
  </article>`;
}

export function nameField(): Markup {
  return html`<label>Your name<input name="by" required maxlength="256" placeholder="For the record"></label>`;
}
