import { Rejection } from '../api-error.ts';
import { isCall, isResult, isThinking } from '../blocks.ts';
import type { Model } from '../models.ts';
import { blocksIn, type Part, type Prompt } from '../prompt.ts';
import { declaresTool, type Sent } from '../sent.ts';

/** The rules about how messages follow each other. */
export function checkConversation(prompt: Prompt, model: Model, sent: Sent): void {
  const { sides } = prompt;
  checkUniqueIds(prompt.parts);
  for (const [i, { role, parts }] of sides.entries()) {
    if (role === 'user') {
      checkResultsHaveCalls(parts, sides[i - 1]?.parts ?? []);
      continue;
    }
    const next = sides[i + 1]?.parts;
    const last = parts.at(-1);
    if (last?.block.type === 'thinking') {
      throw new Rejection(`${last.path}: The final block in an assistant message cannot be \`thinking\`.`);
    }
    checkCallsHaveResults(parts, next ?? []);
    checkServerCalls(parts, next ?? [], i >= sides.length - 2 ? prompt : undefined, sent);
    if (!next && !model.prefill && !continuesPause(parts, sent)) {
      throw new Rejection(
        'This model does not support assistant message prefill. The conversation must end with a user message.',
      );
    }
  }
}

function checkUniqueIds(parts: Part[]): void {
  const ids = new Set<unknown>();
  for (const { block, path } of parts.filter(({ block }) => isCall(block))) {
    if (ids.has(block.id)) throw new Rejection(`${path}: \`tool_use\` ids must be unique`);
    ids.add(block.id);
  }
}

function checkResultsHaveCalls(parts: Part[], previous: Part[]): void {
  const open = new Set(previous.filter(({ block }) => isCall(block)).map(({ block }) => block.id));
  for (const { block, path } of parts) {
    if (!isResult(block) || open.delete(block.tool_use_id)) continue;
    throw new Rejection(
      `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}. ` +
        'Each `tool_result` block must have a corresponding `tool_use` block in the previous message.',
    );
  }
}

function checkCallsHaveResults(parts: Part[], next: Part[]): void {
  const firstOther = next.findIndex(({ block }) => !isResult(block));
  const answered = new Set(next.slice(0, firstOther < 0 ? undefined : firstOther).map((p) => p.block.tool_use_id));
  const open = parts.filter(({ block }) => isCall(block) && !answered.has(block.id));
  if (!open[0]) return;
  const ids = open.map(({ block }) => block.id).join(', ');
  throw new Rejection(`${open[0].path}: tool_use ids were found without tool_result blocks immediately after: ${ids}`);
}

/** `resuming` is the prompt if these are its last assistant blocks, whose open calls the server would now run. */
function checkServerCalls(parts: Part[], next: Part[], resuming: Prompt | undefined, sent: Sent): void {
  for (const { block, path } of parts) {
    if (block.type !== 'server_tool_use' || parts.some((part) => part.block.tool_use_id === block.id)) continue;
    const removed = resuming && !declaresTool(resuming, block.name) && !sent.undeclaredCalls.has(block.id ?? '');
    if (removed || !blocksIn(next).every(isResult)) {
      throw new Rejection(
        `${path}: \`${block.name}\` tool use with id \`${block.id}\` was found without a corresponding result block`,
      );
    }
  }
}

function continuesPause(parts: Part[], sent: Sent): boolean {
  const written = parts.filter(({ block }) => !isThinking(block));
  return parts.length === 0 || written.some((p) => sent.pausedAt.has(p.before) || p.block.type === 'server_tool_use');
}
