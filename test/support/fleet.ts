import { defineAgent, defineTool } from 'stepherd';
import { startTestFleet } from 'stepherd/testing';
import { expect, onTestFinished, vi } from 'vitest';
import { z } from 'zod';

/** A test fleet that closes with its test, which fails if any request was one that the API would refuse. */
export async function fleetOf(options, { expectRejections = false } = {}) {
  const fleet = await startTestFleet(options);
  onTestFinished(async () => {
    await fleet.close();
    if (!expectRejections) expect(fleet.claude.rejected).toEqual([]);
  });
  return fleet;
}

export function agentWith(tools = [], changes = {}) {
  return defineAgent({ name: 'helper', model: 'claude-opus-5-6', system: 'Help the customer.', tools, ...changes });
}

/** A tool that takes any object, and whose `execute` is a spy. */
export function spyTool(name, effect, execute = () => 'ok', changes = {}) {
  return defineTool({
    name,
    description: `Does ${name}.`,
    input: z.looseObject({}),
    effect,
    execute: vi.fn(execute),
    ...changes,
  });
}

/** A promise that the test resolves. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** The `tool_result` blocks of the latest request, oldest first. */
export function resultsSent(claude) {
  const { messages } = claude.requests.findLast(({ probe }) => !probe).body;
  return messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_result');
}
