import { Rejection } from '../api-error.ts';
import { type Block, blocksOf } from '../blocks.ts';
import type { PromptBody } from '../request.ts';

/** `count_tokens` refuses some requests that are valid as messages. */
export function checkCountable({ tools = [], messages }: PromptBody): void {
  if (tools.some(({ type }) => /^(web_search|web_fetch|code_execution|tool_search)/.test(type ?? ''))) {
    throw new Rejection('Server tools are not supported in the count_tokens endpoint');
  }
  if (messages.some(({ content }) => blocksOf(content).some(isLinked))) {
    throw new Rejection('URL and file sources are not supported in the token counting endpoint');
  }
}

function isLinked({ source, content }: Block): boolean {
  const type = (source as Block | undefined)?.type;
  return type === 'url' || type === 'file' || blocksOf(content).some(isLinked);
}
