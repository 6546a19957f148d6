import type { RunContext } from '../../agent/tool.ts';
import { describeIssues } from '../../base/errors.ts';
import { type Json, toJson } from '../../base/json.ts';
import { toContent, userMessage } from '../../run/content.ts';
import { asksForRetry, backOff, MOST_ATTEMPTS } from '../calls/execute.ts';
import type { ClaimedStep, StepOutcome } from '../ports.ts';
import { hookFailed, runHook } from '../user-code/hooks.ts';

/** Checks the goal and the context, and runs `prepare`. Gives nothing if the model can be asked as things stand. */
export async function openRun(step: ClaimedStep): Promise<StepOutcome | undefined> {
  const { agent, transcript, signal } = step;
  if (transcript.isOpened || !(agent.input || agent.prepare || agent.tools.some((tool) => tool.context)))
    return undefined;

  for (let attempts = 1; ; attempts += 1) {
    const result = await runHook(step, 'prepare', (ctx) => checkAndPrepare(step, ctx));
    if (result.kind === 'returned') return result.value;
    if (result.kind === 'interrupted') return { next: result };
    if (attempts === MOST_ATTEMPTS || !asksForRetry(result)) return { next: hookFailed(result, 'prepare') };
    await backOff(attempts, signal);
  }
}

async function checkAndPrepare(
  { agent, context, transcript }: ClaimedStep,
  ctx: RunContext,
): Promise<StepOutcome | undefined> {
  for (const tool of agent.tools) {
    const { error } = (await tool.context?.safeParseAsync(context)) ?? {};
    if (!error) continue;
    const message = `The context does not fit the tool ${tool.name}: ${describeIssues(error).message}.`;
    return refuse('invalid_context', message);
  }
  if (!agent.input && !agent.prepare) return undefined;

  const goal = (await agent.input?.safeParseAsync(transcript.goal())) ?? { data: transcript.goal(), error: undefined };
  if (goal.error)
    return refuse('invalid_goal', `The goal does not fit the agent's input: ${describeIssues(goal.error).message}.`);

  const opening: Json = toJson((await agent.prepare?.(goal.data, ctx)) ?? goal.data);
  if (typeof opening === 'string' && !/\S/.test(opening))
    return refuse('prepare_failed', 'The opening message is empty.');
  const unchanged = JSON.stringify(opening) === JSON.stringify(transcript.goal());
  if (unchanged && !agent.prepare) return undefined;

  // Committed by itself, so that `prepare` is not run again when the model has to be asked again.
  return {
    next: { kind: 'continue' },
    append: { messages: unchanged ? [] : [userMessage(toContent(opening))], note: { type: 'prepared' } },
  };
}

function refuse(reason: 'invalid_context' | 'invalid_goal' | 'prepare_failed', message: string): StepOutcome {
  return { next: { kind: 'end', status: 'failed', reason, message } };
}
