import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { projectOf } from './examples.ts';

test("the README's producer gets an answer from the README's agent", async () => {
  const project = await projectOf('README.md', {
    'tools/payments.ts':
      'export const payments = { refund: async (chargeId: string, key: string) => ({ chargeId, key }) };',
  });
  const script = [callTool('refund', { chargeId: 'ch_2' }), say('Refunded.')];
  const fleet = await fleetOf({ agents: [await project.load('jobs/refund.ts')], script });

  expect(await project.run('producer.ts', fleet)).toBe('completed Refunded.\n');
  expect(await fleet.calls('ticket-81')).toMatchObject([{ result: { chargeId: 'ch_2', key: expect.any(String) } }]);
});

test('the orders agent records the margin and hides it from the model', async () => {
  const project = await projectOf('docs/agents.md');
  const script = [
    callTool('get_order', { orderId: 'o_9' }),
    callTool('get_order', { orderId: 'o_1' }),
    say('Shipped.'),
  ];
  const fleet = await fleetOf({ agents: [await project.load('jobs/orders.ts')], script });

  const { id } = await fleet.run('Where is my order?', { context: { shop: 'harbour' } });

  expect(await fleet.calls(id)).toMatchObject([
    { error: { code: 'no_such_order', fields: ['orderId'] } },
    { result: { marginCents: 1200 }, shown: '{"status":"shipped"}' },
  ]);
});

test("the library page's program runs a goal and exits", async () => {
  const project = await projectOf('docs/library.md');
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0, script: [say('A line that waits.')] });

  expect(await project.run('fleet.ts', fleet)).toBe('1 A line that waits.\n');
});

test('every link between pages leads to a file and a heading', () => {
  const root = new URL('../../', import.meta.url);
  const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync(new URL('docs', root)).map((name) => `docs/${name}`)];
  const anchors = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(
      ([, title]) =>
        `#${title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-')}`,
    );

  const broken = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      [...readFileSync(new URL(page, root), 'utf8').matchAll(/\]\((?!https?:)(\S+?)\)/g)].map(
        ([, link]) => new URL(link, new URL(page, root)),
      ),
    )
    .filter((target) => !existsSync(target) || (target.hash && !anchors(target).includes(target.hash)));

  expect(broken.map(String)).toEqual([]);
});
