import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { raw, replay, say } from 'stepherd/testing';
import { describe, expect, test } from 'vitest';
import { stepsOf } from '../loop/setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const FOLDER = new URL('../../../shared/recorded/', import.meta.url);
const present = existsSync(FOLDER);
const read = (name) => readFileSync(new URL(name, FOLDER), 'utf8');

// Each recording opens a run, and any further request is answered with "Next.".
const answers = (words, step = {}) => ({
  run: { status: 'completed', steps: 1, output: expect.stringMatching(words) },
  step,
});
const calls = (...inputs) => ({ run: { status: 'completed', steps: 2, toolErrors: 0 }, inputs });
const askedAgain = (dropped) => ({ run: { output: 'Next.', steps: 1 }, step: dropped && { dropped } });
const fails = (reason, message) => ({ run: { status: 'failed', reason, message: expect.stringMatching(message) } });
const refuses = (words) => ({ run: { status: 'refused', output: null, message: expect.stringMatching(words) } });

const EXPECTED = {
  'text.sse': answers(/\S/, { usage: { output_tokens: 9 } }),
  'text-opus-4-8.json': answers(/4/, { costUsd: 0.000_34 }),
  'stop-sequence.json': answers(/^The beautiful city of/),
  'thinking-opus-5.json': answers(/\S/),
  'thinking-redacted.sse': answers(/\S/, { usage: { output_tokens: 189 } }),
  'web-search-citations-several-text-blocks.sse': answers(/\S/, { usage: { output_tokens: 114 } }),
  'pause-turn-continued.sse': answers(/\S/, { usage: { output_tokens: 1310 } }),
  'compaction.sse': answers(/\S/, { usage: { output_tokens: 91, cache_read_input_tokens: 55_096 } }),
  'cache-write.json': answers(/^OK$/, { costUsd: 0.009_218_75 }),
  'cache-read.json': answers(/^OK$/, { costUsd: 0.000_765_1 }),
  'tool-use.sse': calls({ latitude: expect.anything(), longitude: expect.anything() }),
  'tool-use-parallel.json': calls(...['Alice', 'Bob', 'Charlie', 'Daisy'].map((name) => ({ name }))),
  'tool-use-parallel-empty-input.sse': calls({}, {}),
  'thinking-then-tool-use.sse': calls({}),
  'thinking-text-tool-use.json': calls({}),
  'pause-turn.sse': { ...calls(), step: { stopReason: 'pause_turn', dropped: null } },
  'max-tokens-in-text.sse': askedAgain('truncated'),
  'max-tokens-in-tool-use.sse': askedAgain('truncated'),
  'error-400-prompt-too-long.json': fails('context_window', /too long.*req_/),
  'error-400-effort-unsupported.json': fails('request_rejected', /effort level.*req_/),
  'error-400-orphan-tool-result.json': fails('request_rejected', /tool_use_id.*req_/),
  'error-400-schema-root-not-object.json': fails('request_rejected', /input_schema.*req_/),
  'synthetic/error-529-overloaded.json': askedAgain(),
  'synthetic/refusal-before-output.json': refuses(/cyber/),
  'synthetic/refusal-mid-stream.sse': refuses(/^The model refused\./),
  'synthetic/schema-enforcement-failed.json': askedAgain('invalid_reply'),
  'synthetic/stream-ends-silently.sse': askedAgain('cut_stream'),
  'synthetic/stream-error-overloaded.sse': askedAgain('cut_stream'),
};
const HOLDS = {
  'error-401-bad-key.json': /refuses this worker.*invalid x-api-key/,
  'error-404-unknown-model.json': /refuses this worker.*model: claude-sonet/,
  'synthetic/error-400-no-credit.json': /refuses this worker.*credit balance/,
  'synthetic/error-400-own-spend-limit.json': /refuses this worker.*usage limits/,
  'synthetic/error-429-spend-cap.json': /refuses this worker.*usage limits/,
  'synthetic/error-429-rate-limit.json': /^429.*rate limit.*Held until/,
};
const TOOLS = 'weather retrieve_entity_info pelican_name_generator fixed_version get_user_country make_file refund';

function turnOf(name) {
  const body = read(name);
  if (name.endsWith('.sse')) {
    const {
      'content-encoding': _zip,
      'transfer-encoding': _chunks,
      ...recorded
    } = JSON.parse(read('headers-200.json'));
    return raw({ body, headers: recorded });
  }
  const status = /error-(\d+)/.exec(name)?.[1];
  return status ? raw({ status: Number(status), body }) : replay(JSON.parse(body));
}

describe.skipIf(!present)(`recorded replies${present ? '' : ' (skipped: ../shared/recorded is absent)'}`, () => {
  test('every recording has an expectation', () => {
    const names = readdirSync(FOLDER, { recursive: true }).filter((name) => name.includes('.'));
    const replies = names.filter((name) => !/batch|^SOURCES\.md$|^headers-200\.json$/.test(name));

    expect(replies.sort()).toEqual(Object.keys({ ...EXPECTED, ...HOLDS }).sort());
  });

  test.each(Object.entries(EXPECTED))('%s', async (name, { run: outcome, step, inputs = [] }) => {
    const ran = [];
    const tools = TOOLS.split(' ').map((tool) => spyTool(tool, 'read', (input) => ran.push(input)));
    const turns = [turnOf(name)];
    const script = () => turns.shift() ?? say('Next.');
    const fleet = await fleetOf({ agents: [agentWith(tools)], script, retryMs: 1000 });

    const run = await fleet.run('Help me');

    expect(run).toMatchObject(outcome);
    expect(ran).toEqual(inputs);
    if (step) expect((await stepsOf(fleet, run))[0]).toMatchObject(step);
  });

  test.each(Object.entries(HOLDS))('%s holds the agent, and fails no run', async (name, why) => {
    const fleet = await fleetOf({ agents: [agentWith()], retryMs: 1 });
    fleet.claude.outage(turnOf(name));

    const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Help me' });

    await expect.poll(async () => (await fleet.status()).agents[0].held).toMatch(why);
    await expect.poll(() => fleet.get(id)).toMatchObject({ status: 'queued', steps: 0 });
  });
});
