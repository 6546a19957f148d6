import { type Json, type JsonObject, nestsTooDeep, parseJson } from '../../base/json.ts';
import { hasMoreValuesThan } from '../../base/json-text.ts';
import { LIMITS, MOST_PARSED_VALUES } from '../../base/limits.ts';

const SHOWN_FIELDS = ['agent', 'id', 'group', 'maxUsd', 'timeoutMs', 'delayMs', 'runAt'];
const MOST_FIELD_CHARS = 256;
const MOST_GOAL_CHARS = 800;
const MOST_WEBHOOK_CHARS = 1000;

export const NO_PREVIEW = 'There is no preview of this data.';

/**
 * A rejected goal in short. It names only the fields that we know, since any other may be a misspelt `context`, and so
 * may any part of data that is not a JSON object. The preview of a preview is the same text.
 */
export function previewOfGoal(payload: string): string {
  const given = parseObject(payload);
  if (!given) return NO_PREVIEW;
  const shown: JsonObject = {};
  for (const name of SHOWN_FIELDS) {
    const value = given[name];
    if (typeof value === 'string') shown[name] = cut(value, MOST_FIELD_CHARS);
    else if (typeof value === 'number') shown[name] = value;
  }
  if (given.goal !== undefined) shown.goal = shortGoal(given.goal);
  return JSON.stringify(shown);
}

/** The JSON in `text`, or else the text itself, as also when it has too many values or levels to be written out again. */
export function parsePayload(text: string): Json {
  if (hasMoreValuesThan(MOST_PARSED_VALUES, text)) return text;
  try {
    const value = parseJson(text) as Json;
    return nestsTooDeep(value, 2 * LIMITS.nesting) ? text : value;
  } catch {
    return text;
  }
}

/** A webhook's body in short, with no `context` at any depth. In text, nothing shows where one ends, so the rest goes too. */
export function previewOfWebhook(text: string): string {
  const upToContext = (words: string): string => words.slice(0, MOST_WEBHOOK_CHARS + 1).replace(/context.*/is, '…');
  const payload = parsePayload(text);
  const preview =
    typeof payload === 'string'
      ? upToContext(payload)
      : JSON.stringify(payload, (name, value) => {
          if (/context/i.test(name)) return undefined;
          return typeof value === 'string' && /context\\*["']?\s*[:=]/i.test(value) ? upToContext(value) : value;
        });
  return (preview.length > MOST_WEBHOOK_CHARS ? `${preview.slice(0, MOST_WEBHOOK_CHARS)}…` : preview).toWellFormed();
}

function parseObject(text: string): JsonObject | undefined {
  if (hasMoreValuesThan(MOST_PARSED_VALUES, text)) return undefined;
  try {
    const value = parseJson(text);
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

/** A producer may have put the context inside the goal by mistake, as a field or as JSON in text. */
function shortGoal(goal: Json): Json {
  if (typeof goal === 'string') return cut(withoutContext(goal), MOST_GOAL_CHARS);
  let left = MOST_GOAL_CHARS;
  const json = JSON.stringify(goal, (name, value) => {
    // Each value takes a character at least, so those after this many would be cut anyway.
    if (/context/i.test(name) || left-- < 0) return undefined;
    return typeof value === 'string' ? withoutContext(value) : value;
  });
  return json.length > MOST_GOAL_CHARS ? cut(json, MOST_GOAL_CHARS) : JSON.parse(json);
}

function withoutContext(text: string): string {
  return text.slice(0, 2 * MOST_GOAL_CHARS).replace(/context\\*["']?\s*[:=].*/is, '…');
}

function cut(text: string, most: number): string {
  return (text.length > most ? `${text.slice(0, most - 1)}…` : text).toWellFormed();
}
