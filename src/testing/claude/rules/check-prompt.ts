import { Rejection } from '../api-error.ts';
import { type Block, blocksOf } from '../blocks.ts';
import { checkMarkers } from '../cache.ts';
import type { Model } from '../models.ts';
import { type Prompt, readPrompt } from '../prompt.ts';
import type { PromptBody, RequestBody } from '../request.ts';
import { declaresTool, type Sent } from '../sent.ts';
import { checkThinking } from '../signatures.ts';
import { checkContent } from './content.ts';
import { checkConversation } from './conversation.ts';
import { checkTools } from './tools.ts';

/** Throws a Rejection for the first rule of the API that a request breaks. */
export function checkPrompt(body: PromptBody, model: Model, sent: Sent): Prompt {
  checkContent(body, sent);
  checkTools(body);
  const prompt = readPrompt(body);
  checkSettings(body, prompt, model);
  checkConversation(prompt, model, sent);
  checkMarkers(body, prompt);
  checkThinking(prompt, model, sent);
  return prompt;
}

/** The limits that `count_tokens` does not apply. */
export function checkLimits({ max_tokens, thinking }: RequestBody, prompt: Prompt, model: Model): void {
  if (max_tokens > model.maxOutput) {
    throw new Rejection(
      `max_tokens: ${max_tokens} > ${model.maxOutput}, which is the maximum allowed number of output tokens for ${model.id}`,
    );
  }
  if (thinking?.type === 'enabled' && thinking.budget_tokens >= max_tokens) {
    throw new Rejection('`max_tokens` must be greater than `thinking.budget_tokens`');
  }
  if (prompt.tokens > model.contextWindow) {
    throw new Rejection(`prompt is too long: ${prompt.tokens} tokens > ${model.contextWindow} maximum`);
  }
}

function checkSettings({ tool_choice, thinking, output_config }: PromptBody, prompt: Prompt, model: Model): void {
  if (thinking && !model.thinkingTypes.includes(thinking.type)) {
    throw new Rejection(`"thinking.type.${thinking.type}" is not supported for this model.`);
  }
  const effort = output_config?.effort;
  if (effort && !model.efforts.includes(effort)) {
    const levels = model.efforts.join(', ') || 'none';
    throw new Rejection(`This model does not support effort level '${effort}'. Supported levels: ${levels}.`);
  }

  if (tool_choice?.type !== 'any' && tool_choice?.type !== 'tool') return;
  if (!model.forcedTool) throw new Rejection('tool_choice: type "tool" and "any" are not supported for this model.');
  if (thinking?.type === 'enabled') throw new Rejection('Thinking may not be enabled when tool_choice forces a tool.');
  if (tool_choice.type === 'tool' && !declaresTool(prompt, tool_choice.name)) {
    throw new Rejection(`tool_choice.name: Tool '${tool_choice.name}' not found in provided tools`);
  }
}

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
