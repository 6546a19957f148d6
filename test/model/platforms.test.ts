import dns from 'node:dns';
import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { AnthropicBedrockMantle } from '@anthropic-ai/bedrock-sdk';
import Anthropic from '@anthropic-ai/sdk';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { fetch, ProxyAgent } from 'undici';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Claude } from '../../src/model/claude.ts';
import { modelFacts } from '../../src/model/models.ts';
import { userMessage } from '../../src/run/content.ts';
import { encode } from '../../src/run/journal-format.ts';
import { expectError, projectWith, SHIPPED } from '../cli/project.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { bedrock, EVENT_STREAM, frame, listen, platformOf, proxyTo, vertex } from './platforms-stand-ins.ts';

const ON_BEDROCK = 'global.anthropic.claude-haiku-4-5-20251001-v1:0';
const ON_VERTEX = 'claude-haiku-4-5@20251001';

function ask(options) {
  const claude = new Claude(options);
  onTestFinished(() => claude.close());
  const messages = [encode(userMessage('Hello'))];
  const question = { model: 'claude-haiku-4-5', prompt: { version: '', tools: [] }, messages, maxTokens: 100 };
  return claude.ask(question, new AbortController().signal);
}

test.each([
  ['Bedrock', bedrock, ON_BEDROCK, `/model/${ON_BEDROCK}/invoke-with-response-stream`, /^AWS4-HMAC-SHA256 /],
  ['Vertex', vertex, ON_VERTEX, `/models/${ON_VERTEX}:streamRawPredict`, /^Bearer dummy$/],
])('a run with a call completes on %s, at a known price', async (_, client, model, path, authorization) => {
  const { url, seen } = await platformOf([callTool('look', { q: 'é🐑' }), say('Done.')]);
  const fleet = await fleetOf({ agents: [agentWith([spyTool('look', 'read')], { model })], anthropic: client(url) });

  const run = await fleet.run('Look.');

  expect(run).toMatchObject({ status: 'completed', output: 'Done.', steps: 2 });
  expect(run.costUsd).toBeGreaterThan(0);
  expect(await fleet.calls(run.id)).toMatchObject([{ input: { q: 'é🐑' } }]);
  expect(seen[1]).toMatchObject({
    path: expect.stringContaining(path),
    version: expect.any(String),
    authorization: expect.stringMatching(authorization),
  });
  expect(seen[1].body).not.toHaveProperty('model');
});

test.each([
  ON_BEDROCK,
  ON_VERTEX,
  'anthropic.claude-haiku-4-5',
  'us-gov.anthropic.claude-haiku-4-5-v1',
  `arn:aws:bedrock:us-east-1:1:inference-profile/${ON_BEDROCK}`,
])('the price of %s is known', (model) => {
  expect(modelFacts(model)).toBe(modelFacts('claude-haiku-4-5'));
});

test('neither platform is sent batches', () => {
  const baseURL = 'http://127.0.0.1';
  for (const anthropic of [
    bedrock(baseURL),
    vertex(baseURL),
    new AnthropicBedrockMantle({ baseURL, apiKey: 'dummy' }),
  ]) {
    expect(new Claude({ anthropic }).batches).toBeUndefined();
  }
});

const LIMITED = { kind: 'rate_limited' };
const HELD = { kind: 'account_fault', ofModel: true };
const TOO_LONG = { kind: 'rejected', reason: 'context_window' };

test.each([
  [429, 'ThrottlingException', 'Too many tokens, please wait before trying again.', LIMITED],
  [400, 'ServiceQuotaExceededException', 'Over the quota.', LIMITED],
  [403, 'AccessDeniedException', "You don't have access to the model with the specified model ID.", HELD],
  [400, 'ValidationException', 'The provided model identifier is invalid.', HELD],
  [404, 'ResourceNotFoundException', 'This model version has reached the end of its life.', HELD],
  [400, 'ValidationException', 'Input is too long for requested model.', TOO_LONG],
  [400, 'ValidationException', 'Malformed input request.', { reason: 'request_rejected' }],
  [424, 'ModelErrorException', 'Try your request again.', { kind: 'transient' }],
])("Bedrock's %i %s is understood: %s", async (status, name, message, fault) => {
  const headers = { 'x-amzn-errortype': `${name}:bedrock`, 'x-amzn-requestid': 'r-1' };
  const { url } = await listen((_, response) => response.writeHead(status, headers).end(JSON.stringify({ message })));
  const answer = await ask({ anthropic: bedrock(url) });
  expect(answer).toMatchObject({ ...fault, message: expect.stringContaining(`${message} (request r-1)`) });
});

test.each([
  ['throttlingException', 'Too many requests.', LIMITED],
  ['validationException', 'Input is too long for requested model.', TOO_LONG],
  ['modelStreamErrorException', 'The stream broke.', { kind: 'transient' }],
])("Bedrock's %s inside a stream is understood", async (name, message, fault) => {
  const { url } = await listen((_, reply) =>
    reply.writeHead(200, EVENT_STREAM).end(frame('exception', name, { message })),
  );
  expect(await ask({ anthropic: bedrock(url) })).toMatchObject({ ...fault, message: expect.stringContaining(message) });
});

test.each([
  [429, 'RESOURCE_EXHAUSTED', 'Quota exceeded.', LIMITED],
  [403, 'PERMISSION_DENIED', 'Permission denied on resource.', HELD],
  [404, 'NOT_FOUND', 'Publisher Model was not found.', HELD],
  [400, 'FAILED_PRECONDITION', 'Project is not allowed to use the model.', HELD],
  [413, undefined, 'Prompt is too long', TOO_LONG],
])("Vertex's %i %s is understood", async (code, status, message, fault) => {
  const body = JSON.stringify([{ error: { code, status, message } }]);
  const { url } = await listen((_, response) => response.writeHead(code).end(body));
  expect(await ask({ anthropic: vertex(url) })).toMatchObject({ ...fault, message: expect.stringContaining(message) });
});

test('credentials that cannot be had hold the worker, and fail no run', async () => {
  const { url } = await platformOf([]);
  const fail = () => Promise.reject(Object.assign(new Error('Expired.'), { name: 'CredentialsProviderError' }));
  for (const anthropic of [
    bedrock(url, { awsAccessKey: null, awsSecretKey: null, providerChainResolver: async () => fail }),
    vertex(url, { authClient: { getRequestHeaders: fail } }),
  ]) {
    expect(await ask({ anthropic })).toMatchObject({
      kind: 'account_fault',
      message: expect.stringContaining('Expired.'),
    });
  }
});

test("the CLI takes its client from the docs' stepherd.config.ts, with no Claude key", async () => {
  const { url, seen } = await platformOf([say('From Bedrock.')]);
  const [config] = readFileSync('docs/deploying.md', 'utf8').match(/\/\/ stepherd\.config\.ts\n[^`]*/);
  const env = { ANTHROPIC_API_KEY: '', ANTHROPIC_BEDROCK_BASE_URL: url, AWS_BEARER_TOKEN_BEDROCK: 'dummy' };
  const { folder, cli, write } = await projectWith({ files: { 'stepherd.config.ts': config }, env, main: SHIPPED });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));

  expect(await cli(['run', 'helper', 'Hello'])).toMatchObject({ status: 0, stdout: 'From Bedrock.\n' });
  expect(seen).toHaveLength(1);

  write('stepherd.config.ts', 'export default { client: {} };');
  expectError(await cli(['run', 'helper', 'Hello']), /stepherd\.config\.ts.*anthropic: client/);
});

describe('behind a proxy', () => {
  const apiKey = 'scripted';
  let claude;
  let proxy;
  let named;
  beforeEach(async () => {
    claude = await startFakeClaude({ script: [say('Hello.')] });
    proxy = await proxyTo(claude.url);
    named = claude.url.replace('127.0.0.1', 'claude.test');
    const { lookup } = dns;
    vi.spyOn(dns, 'lookup').mockImplementation((_, ...rest) => lookup('127.0.0.1', ...rest));
    for (const name of Object.keys(process.env)) if (/^(https?|no)_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
    return claude.close();
  });

  test('HTTPS_PROXY is asked for a tunnel, with its password', async () => {
    vi.stubEnv('HTTPS_PROXY', proxy.url.replace('//', '//ops:secret@'));
    // The fake speaks no TLS, so the handshake inside the tunnel fails.
    expect(await ask({ apiKey, baseUrl: 'https://claude.test' })).toMatchObject({ kind: 'transient' });
    expect(proxy.tunnels).toEqual([{ host: 'claude.test:443', authorization: `Basic ${btoa('ops:secret')}` }]);
  });

  test('a reply streams through it, but not for loopback or a host in NO_PROXY', async () => {
    vi.stubEnv('HTTP_PROXY', proxy.url);
    for (const baseUrl of [named, claude.url]) expect(await ask({ apiKey, baseUrl })).toMatchObject({ kind: 'reply' });
    vi.stubEnv('NO_PROXY', 'claude.test');
    expect(await ask({ apiKey, baseUrl: named })).toMatchObject({ kind: 'reply' });
    expect(proxy.tunnels).toMatchObject([{ host: new URL(named).host }]);
  });

  test("a user's client keeps its own dispatcher", async () => {
    const dispatcher = new ProxyAgent(proxy.url);
    onTestFinished(() => dispatcher.destroy());
    const anthropic = new Anthropic({ apiKey, baseURL: named, fetch, fetchOptions: { dispatcher } });
    expect(await ask({ anthropic })).toMatchObject({ kind: 'reply' });
    expect(proxy.tunnels).toHaveLength(1);
  });

  test('a malformed address is refused at the start', () => {
    vi.stubEnv('HTTPS_PROXY', 'proxy.test:3128');
    expect(() => new Claude({ apiKey, baseUrl: named })).toThrow(/HTTPS_PROXY.*http:\/\/host:port/);
  });
});
