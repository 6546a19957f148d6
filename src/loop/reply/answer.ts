import type { RunContext } from '../../agent/tool.ts';
import { describeIssues } from '../../base/errors.ts';
import { parseJson, parseOr, toJson } from '../../base/json.ts';
import { type Block, textsOf } from '../../run/content.ts';
import type { ClaimedStep } from '../ports.ts';
import { hookFailed, runHook } from '../user-code/hooks.ts';
import { askAgain, sendable, type Verdict } from './stop-reasons.ts';
import { countMiss, owedTool } from './tool-choice.ts';

interface VerifyCounts {
  /** The answers that the agent's `verify` has rejected. */
  rejections?: number;
}

const MOST_REJECTIONS = 3;

type Judgement = { output: unknown } | { invalid: string } | { correction: string };

/** The model says that it has finished. The run has, if the answer passes `toolChoice`, `output` and `verify`. */
export async function judgeAnswer(blocks: Block[], step: ClaimedStep): Promise<Exclude<Verdict, { kind: 'answer' }>> {
  const content = sendable(blocks);
  const owed = owedTool(step);
  if (owed)
    return { kind: 'keep', content, tell: `Call the tool ${owed} before you answer.`, next: countMiss(owed, step) };

  const result = await runHook(step, 'verify', (ctx) => judge(textsOf(blocks), step, ctx));
  if (result.kind === 'interrupted') return { kind: 'drop', cause: 'interrupted', next: result };
  if (result.kind !== 'returned') return { kind: 'drop', cause: 'verify_failed', next: hookFailed(result, 'verify') };

  const judgement = result.value;
  if ('output' in judgement) {
    const output = toJson(judgement.output);
    return { kind: 'keep', content, next: { kind: 'end', status: 'completed', reason: 'end_turn', output } };
  }
  if ('invalid' in judgement) {
    // The API does not enforce bounds or refinements, so the model has to be told of them.
    const tell = `An answer was refused, because ${judgement.invalid}. Give one that fits.`;
    const message = `The answer did not fit the agent's output: ${judgement.invalid}.`;
    return askAgain(step, 'invalid_output', 2, message, tell);
  }

  const tell = judgement.correction;
  const counts: VerifyCounts = step.counts;
  counts.rejections = (counts.rejections ?? 0) + 1;
  if (counts.rejections < MOST_REJECTIONS) return { kind: 'keep', content, tell, next: { kind: 'continue' } };
  const message = `The answer was rejected ${MOST_REJECTIONS} times. The last correction: ${tell.slice(0, 2000)}`;
  return { kind: 'keep', content, tell, next: { kind: 'end', status: 'failed', reason: 'unverified', message } };
}

async function judge(texts: string[], { agent }: ClaimedStep, ctx: RunContext): Promise<Judgement> {
  let output: unknown = texts.join('');
  if (agent.output) {
    // Any earlier text block is a remark.
    const json = parseOr(texts.findLast((text) => /\S/.test(text)) ?? '', undefined, parseJson);
    if (json === undefined) return { invalid: 'it is not JSON' };
    const parsed = await agent.output.safeParseAsync(json);
    if (parsed.error) return { invalid: describeIssues(parsed.error).message };
    output = parsed.data;
  }

  const said: unknown = await agent.verify?.(output, ctx);
  if (said === undefined || said === null || said === true) return { output };
  // Anything else rejects, so that a hook that says `false` is not taken for a yes.
  return {
    correction:
      typeof said === 'string' && /\S/.test(said) ? said : 'That answer was not accepted. Check it and answer again.',
  };
}
