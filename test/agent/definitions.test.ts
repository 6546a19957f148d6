import { defineAgent, defineTool } from 'stepherd';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, spyTool } from '../support/fleet.ts';

const pay = (changes) => spyTool('pay', 'read', undefined, changes);
const invalid = (field, subject) =>
  expect.objectContaining({ code: 'invalid', fields: [field], message: expect.stringContaining(subject) });

test.each([
  ['a name with a space', 'name', 'pay now'],
  ['a name that is too long', 'name', 'a'.repeat(65)],
  ['a blank description', 'description', ' '],
  ['no effect', 'effect', undefined],
  ['an unknown effect', 'effect', 'write'],
  ['no execute', 'execute', undefined],
  ['JSON Schema in place of zod', 'input', { type: 'object' }],
  ['a list at the root', 'input', z.array(z.string())],
  ['a union at the root', 'input', z.union([z.object({ a: z.int() }), z.object({ b: z.int() })])],
  ['a type that JSON lacks', 'input', z.object({ at: z.date() })],
  ['a key that the API refuses', 'input', z.object({ 'first name': z.string() })],
  ['a misspelt check', 'authorise', () => false],
  ['a check that is no function', 'authorize', true],
  ['a key on a read', 'key', () => 'a'],
  ['a timeout that no timer can hold', 'timeoutMs', 2 ** 31],
])('a tool with %s is refused, by field', (_name, field, value) => {
  expect(() => pay({ [field]: value })).toThrow(invalid(field, 'The tool "'));
});

test.each([
  ['name', { name: 'a:b' }],
  ['model', { model: '' }],
  ['tools.1.name', { tools: [pay(), pay()] }],
  ['tools.0', { tools: [{ name: 'pay' }] }],
  ['maxSteps', { maxSteps: 0 }],
  ['maxTokens', { maxTokens: 1.5 }],
  ['effort', { effort: 'huge' }],
  ['prompt', { prompt: 'Help.' }],
  ['temperature', { temperature: 0 }],
])('an agent with a wrong %s is refused, by field', (field, changes) => {
  expect(() => agentWith([], changes)).toThrow(invalid(field, 'The agent "'));
});

test.each([defineAgent, defineTool])('%o refuses a missing definition', (define) => {
  expect(() => define()).toThrow(expect.objectContaining({ code: 'invalid' }));
});

test("a prompt's version follows what the model reads, and not the code", () => {
  const version = (tool, changes) => agentWith([pay(tool)], changes).prompt.version;

  expect(version({ execute: () => 1 }, { maxSteps: 3 })).toBe(version());
  expect(version({ description: 'Reworded.' })).not.toBe(version());
  expect(version({}, { system: 'Reworded.' })).not.toBe(version());
});
