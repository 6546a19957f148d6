import { callTool, once, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, fleetOf, resultsSent, spyTool } from '../support/fleet.ts';
import { DONE, heard, scene } from './scenes.ts';

test('a goal or a context that does not fit is a dead letter that names the fields, and costs nothing', async () => {
  const look = spyTool('look', 'read', undefined, { context: z.object({ shop: z.string() }) });
  const fleet = await scene([look], [DONE], {
    input: z.object({ cents: z.int(), currency: z.string().default('EUR') }),
  });
  const context = { shop: 'harbour' };
  await fleet.run({ cents: 'ten' }, { context });
  await fleet.run({ cents: 10 });
  expect((await fleet.deadLetters.list()).items).toMatchObject([
    { reason: 'invalid_context', message: expect.stringContaining('shop') },
    { reason: 'invalid_goal', message: expect.stringContaining('cents') },
  ]);
  expect(fleet.claude.requests).toEqual([]);

  await fleet.run({ cents: 10 }, { context });
  expect(heard(fleet)).toEqual(['{"cents":10,"currency":"EUR"}']);
});

test('an answer is validated, and the third that does not fit fails the run', async () => {
  const output = z.object({ score: z.int().max(5) });
  const bad = once(say({ score: 9 }));
  const fleet = await scene([], ({ goal }) => [bad, once(say('Prose.')), goal === 'mends' ? say({ score: 5 }) : bad], {
    output,
  });
  expect(await fleet.run('mends')).toMatchObject({ status: 'completed', output: { score: 5 } });
  expect(fleet.claude.requests[0].body.output_config.format).toMatchObject({ type: 'json_schema' });
  expect(heard(fleet)[1]).toContain('score');
  expect(await fleet.run('stubborn')).toMatchObject({ status: 'failed', reason: 'invalid_output', output: null });
});

test('a typed agent that is stopped still says what is unresolved', async () => {
  const changes = { output: z.object({ ok: z.boolean() }), maxSteps: 1 };
  const fleet = await scene([spyTool('look', 'read')], [callTool('look'), say('Half done.')], changes);
  expect(await fleet.run('Go')).toMatchObject({ reason: 'max_steps', unresolved: 'Half done.' });
});

test('an output with keywords that the API lacks is sent in a form that it takes', async () => {
  const named = z.object({ n: z.number() }).meta({ id: 'Named' });
  const cases = [
    [
      z
        .string()
        .min(1)
        .regex(/^(?!x)/),
      'a',
    ],
    [z.array(z.int().positive()).min(2).max(3), [1, 2]],
    [z.array(z.string()).nullable(), null],
    [z.discriminatedUnion('k', [z.object({ k: z.literal('a') }), z.object({ k: z.literal('b') })]), { k: 'b' }],
    [z.looseObject({ id: z.cuid2().optional(), at: z.iso.date().default('2027-01-01') }), { at: '2027-01-02' }],
    [z.object({ a: named, b: named }), { a: { n: 1 }, b: { n: 2 } }],
  ];
  const agents = cases.map(([value], index) => agentWith([], { name: `a${index}`, output: z.object({ value }) }));
  const fleet = await fleetOf({ agents, script: ({ goal }) => say(goal) });
  for (const [index, [, value]] of cases.entries()) {
    expect((await fleet.run({ value }, { agent: `a${index}` })).output).toEqual({ value });
  }
});

const tree = z.object({ children: z.array(z.lazy(() => tree)) });
const many = (count, field) => z.object(Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, field])));

test.for([
  ['a list at the root', z.array(z.string()), /z\.object/],
  ['a record', z.object({ a: z.record(z.string(), z.int()) }), /records/],
  ['a tuple', z.object({ a: z.tuple([z.int()]) }), /tuples/],
  ['an untyped field', z.object({ a: z.array(z.any()) }), /needs a type/],
  ['a date', z.object({ a: z.date() }), /z\.iso/],
  ['recursion', tree, /cycle/i],
  ['25 optional fields', many(25, z.int().optional()), /24 optional/],
  ['17 nullable fields', many(17, z.string().nullable()), /16 union/],
])('an output with %s is refused where it is defined', ([, output, message]) => {
  expect(() => agentWith([], { output })).toThrow(message);
});

test('images and PDFs go to the model as content, from a goal and from a tool', async () => {
  const block = (type, media_type, data) => ({ type, source: { type: 'base64', media_type, data } });
  const media = [
    block('image', 'image/png', 'iVBORw0KGgoAAAAN'),
    block('document', 'application/pdf', btoa('%PDF-1.4 /Type /Page')),
  ];
  const fleet = await scene([spyTool('scan', 'read', () => media)], [callTool('scan'), DONE]);
  expect(await fleet.run([...media, { type: 'text', text: 'Read these.' }])).toMatchObject({ status: 'completed' });
  expect(heard(fleet)).toEqual(['image', 'document', 'Read these.', 'tool_result']);
  expect(resultsSent(fleet.claude)[0].content).toEqual(media);
});
