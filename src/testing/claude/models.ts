import { modelFacts } from '../../model/models.ts';

/** How a model treats a request. */
export interface Model extends Traits {
  id: string;
  contextWindow: number;
  maxOutput: number;
}

interface Traits {
  leastCachedTokens: number;
  thinksByDefault: boolean;
  thinkingTypes: string[];
  /** Whether a thinking signature is checked against everything before it. */
  bindsThinking: boolean;
  efforts: string[];
  forcedTool: boolean;
  prefill: boolean;
}

const NEWEST: Traits = {
  leastCachedTokens: 512,
  thinksByDefault: true,
  thinkingTypes: ['adaptive'],
  bindsThinking: true,
  efforts: ['high', 'low', 'max', 'medium', 'xhigh'],
  forcedTool: false,
  prefill: false,
};
const V5: Traits = { ...NEWEST, thinkingTypes: ['adaptive', 'disabled'], bindsThinking: false, forcedTool: true };
const V4_7: Traits = { ...V5, thinksByDefault: false };
const V4_6: Traits = {
  ...V4_7,
  thinkingTypes: ['adaptive', 'disabled', 'enabled'],
  efforts: ['high', 'low', 'max', 'medium'],
};

/** The models that differ from the newest. */
const TRAITS = new Map<string, Traits>([
  ['claude-sonnet-5-5', { ...NEWEST, thinkingTypes: ['adaptive', 'between_tools'] }],
  ['claude-haiku-5-5', { ...V5, bindsThinking: true }],
  ['claude-opus-5', V5],
  ['claude-sonnet-5', { ...V5, leastCachedTokens: 1024 }],
  ['claude-opus-4-8', { ...V4_7, leastCachedTokens: 1024 }],
  ['claude-opus-4-7', { ...V4_7, leastCachedTokens: 2048 }],
  ['claude-opus-4-6', { ...V4_6, leastCachedTokens: 4096 }],
  ['claude-sonnet-4-6', { ...V4_6, leastCachedTokens: 1024 }],
  [
    'claude-haiku-4-5',
    { ...V4_6, leastCachedTokens: 4096, thinkingTypes: ['disabled', 'enabled'], efforts: [], prefill: true },
  ],
]);

export interface ModelOptions {
  /** Further model ids to accept. They behave as `claude-opus-5-6` does. */
  models?: string[];
  /** Replaces every model's window, in tokens, so that a test can fill it cheaply. */
  contextWindow?: number;
}

export function findModel(id: string, { models = [], contextWindow }: ModelOptions): Model | undefined {
  const facts = modelFacts(id) ?? (models.includes(id) ? modelFacts('claude-opus-5-6') : undefined);
  if (!facts) return undefined;
  const traits = TRAITS.get(id.replace(/-\d{8}$/, '')) ?? NEWEST;
  return { ...traits, id, contextWindow: contextWindow ?? facts.contextWindow, maxOutput: facts.maxOutput };
}

/** The body of `GET /v1/models/:id`. */
export function describeModel({ id, contextWindow, maxOutput }: Model): object {
  return {
    type: 'model',
    id,
    display_name: `${id} (scripted)`,
    created_at: new Date(0).toISOString(),
    lifecycle: 'active',
    deprecated_at: null,
    retires_at: null,
    line: null,
    capabilities: null,
    max_input_tokens: contextWindow,
    max_tokens: maxOutput,
  };
}
