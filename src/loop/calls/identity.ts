/** When two calls are one write, and what a person is shown of a call's input. */
import { isDeepStrictEqual } from 'node:util';
import { fingerprint, type Json, type JsonObject, toJson } from '../../base/json.ts';
import { LIMITS } from '../../base/limits.ts';
import { isToolUse } from '../../run/content.ts';
import type { Aliases } from '../ports.ts';
import type { Admitted } from './checks.ts';

/** Stored writes are known by these hashes, so what goes into one must never change. */
export function idempotencyKey(call: Admitted): string {
  const { tool, input, step, use, ownKey } = call;
  if (ownKey !== undefined) return fingerprint([step.namespace, tool.name, ownKey]);
  if (tool.keyedByCall) return fingerprint([step.namespace, tool.name, step.uid, use.id]);
  return isPlain(input) ? hashInTree(call, toJson(input)) : hashInTree(call, use.input, 'unparsed');
}

/** A computed default makes the same call parse differently each time, so a write is also known by what was sent. */
export function aliasesOf(call: Admitted): Aliases | undefined {
  const { tool, input, step, use, ownKey } = call;
  if (ownKey !== undefined || tool.keyedByCall) return undefined;
  const earlier = [...step.transcript.uses.values(), ...(step.open?.reply.content.filter(isToolUse) ?? [])];
  return {
    sent: hashInTree(call, use.input, 'sent'),
    sameCalls: earlier
      .filter(({ id, name, input }) => name === use.name && id !== use.id && isDeepStrictEqual(input, use.input))
      .map(({ id }) => id),
    formerKey: isPlain(input) ? undefined : hashInTree(call, toJson(input)),
    formerKeyIsExact: spellsItselfOut(input),
  };
}

function hashInTree({ tool, step }: Admitted, input: Json, ...kind: string[]): string {
  const owner = step.namesakes[`${step.agent.name}/${tool.name}`];
  return fingerprint([step.namespace, owner ? `${owner}/${tool.name}` : tool.name, step.rootUid, input, ...kind]);
}

/** The input as the ledger keeps it. Two attempts that would ask a service for the same have the same. */
export function recordedInput(call: Admitted): Json {
  return isPlain(call.input) ? toJson(call.input) : shownInput(call);
}

/** What would run, with the schema's defaults and transforms. Where JSON cannot hold a value, what it was made from. */
export function shownInput({ input, use }: Pick<Admitted, 'input' | 'use'>): JsonObject {
  if (!isRecord(input)) return use.input;
  if (isPlain(input)) return toJson(input) as JsonObject;
  // A transform may have moved a field into such a value, so nothing that was sent is left out.
  return { ...use.input, ...(show(input, use.input, LIMITS.nesting) as JsonObject) };
}

function show(value: unknown, sent: Json | undefined, levels: number): Json {
  if (isPlain(value) || levels === 0) return toJson(value);
  // A transform may have sorted or filtered a list, so a place in it says nothing of which item was sent there.
  if (Array.isArray(value)) return sent ?? value.map((item) => show(item, undefined, levels - 1));
  const inner = (item: unknown, key: string): Json => show(item, (sent as JsonObject | null)?.[key], levels - 1);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
  return sent === undefined ? describeInstance(value) : sent;
}

/** Shows a class instance that a schema's default made, by its fields and getters. */
function describeInstance(value: unknown): Json {
  if (typeof value !== 'object' || value === null) return String(value);
  const json = toJson(value);
  if (!isRecord(json)) return json;
  const members = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value)));
  const getters = members.filter(([, { get }]) => get).map(([name]) => [name, Reflect.get(value, name)]);
  const fields = { ...json, ...(toJson(Object.fromEntries(getters)) as JsonObject) };
  return Object.keys(fields).length > 0 ? fields : String(value);
}

/** Whether the value can be written as JSON without losing anything. */
function isPlain(value: unknown, levels: number = LIMITS.nesting): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return typeof value !== 'function' && typeof value !== 'symbol';
  if (value instanceof Date || value instanceof URL) return value.toJSON() !== null;
  const isContainer = levels > 0 && (Array.isArray(value) || isRecord(value));
  return isContainer && Object.values(value).every((inner) => isPlain(inner, levels - 1));
}

/** Whether each part of the value is plain or has a JSON form of its own, as a decimal or a set has. */
function spellsItselfOut(value: unknown, levels: number = LIMITS.nesting): boolean {
  if (isPlain(value) || typeof (value as { toJSON?: unknown }).toJSON === 'function') return true;
  const isCollection = value instanceof Set || value instanceof Map;
  const items = isCollection ? [...value] : (Array.isArray(value) || isRecord(value)) && Object.values(value);
  return levels > 0 && items && items.every((item) => spellsItselfOut(item, levels - 1));
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}
