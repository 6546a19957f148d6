import Anthropic from '@anthropic-ai/sdk';
import { callTool } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { countPages } from '../../src/model/pdf.ts';
import { batchFleet, FIRST } from '../backlogs/batch-setup.ts';
import { DONE, ended, scene } from '../governing/scenes.ts';
import { agentWith, spyTool } from '../support/fleet.ts';
import { billOf, documentOf, gatewayTo, limitNamedIn, pdfOf, SEARCH } from './setup.ts';

const ASK = { type: 'text', text: 'Summarise this.' };
const LINKED = { type: 'document', source: { type: 'url', url: 'https://example.com/report.pdf' } };
const SAVED_AGAIN = '9 0 obj << /Type /Page >> endobj';
// Twenty pages cost $0.24. Counted, they fit in this limit; with each page at its worst, they do not.
const BETWEEN = { maxUsd: 0.6 };

async function behindGateway(count) {
  const fleet = await scene([], [DONE], {}, { workers: 0 });
  const baseURL = await gatewayTo(fleet.claude, (path) => (path.includes('count_tokens') ? count() : undefined));
  await fleet.startWorker({ anthropic: new Anthropic({ apiKey: 'any', baseURL }) });
  return fleet;
}

test.each([
  ['compressed pages', pdfOf(30), 30],
  ['compressed pages and one saved later', pdfOf(30, SAVED_AGAIN), 31],
  ['one page listed many times', pdfOf(1, '<< /Type /Pages /Count 400 >>'), 400],
  ['pages that cannot be read', documentOf(`%PDF /ObjStm stream\nscrambled ${SAVED_AGAIN}`), undefined],
])('the pages of a PDF with %s are never undercounted', (_, { source }, pages) => {
  expect(countPages(source.data)).toBe(pages);
});

test('a PDF that does not fit is refused before any spending, and the limit that the refusal names does', async () => {
  const fleet = await scene([], [DONE]);
  const run = await fleet.run([pdfOf(100, SAVED_AGAIN), ASK], { maxUsd: 0.5 });
  expect(run).toMatchObject({ reason: 'max_usd', costUsd: 0 });
  expect(fleet.claude.requests).toEqual([]);

  await fleet.redrive(run.id, { maxUsd: limitNamedIn(run) });
  expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed' });
  expect(billOf(fleet)).toBeLessThanOrEqual(limitNamedIn(run));
});

test("a PDF is counted through a user's own client, beside a server tool and a linked image", async () => {
  const fleet = await scene([SEARCH], [DONE], {}, { workers: 0 });
  await fleet.startWorker({ anthropic: new Anthropic({ apiKey: 'any', baseURL: fleet.claude.url }) });
  const image = { type: 'image', source: { type: 'url', url: 'https://example.com/chart.png' } };
  expect(await fleet.run([pdfOf(20), image, ASK], { maxUsd: 1.3 })).toMatchObject({ status: 'completed' });
});

test("a PDF in a tool's result is counted", async () => {
  const read = spyTool('read', 'read', ({ pages }) => [pdfOf(pages)]);
  const fleet = await scene([read], ({ goal }) => [callTool('read', { pages: Number(goal) }), DONE]);
  expect(await fleet.run('20', BETWEEN)).toMatchObject({ status: 'completed' });
  const tooLong = await fleet.run('90', BETWEEN);
  expect(tooLong).toMatchObject({ reason: 'max_usd', steps: 1 });
  expect(tooLong.costUsd).toBeLessThan(0.01);
});

test('a PDF is counted before its call joins a batch', async () => {
  const read = spyTool('read', 'read', ({ pages }) => [pdfOf(pages)]);
  const script = ({ goal }) => [callTool('read', { pages: [40, 200][goal - FIRST] ?? 1 }), DONE];
  const { start, settled, rows } = await batchFleet({ agents: [agentWith([read], BETWEEN)], script });
  await start(2);
  await settled();
  expect((await rows()).slice(FIRST).map(({ reason }) => reason)).toEqual(['end_turn', 'max_usd']);
});

test.each([
  ['has no such route', [404, {}]],
  ['passes over the file', [200, { input_tokens: 9 }]],
])('where the host %s, each page is taken at its worst', async (_, answer) => {
  const fleet = await behindGateway(() => answer);
  expect(await fleet.run([pdfOf(20, SAVED_AGAIN), ASK], BETWEEN)).toMatchObject({ reason: 'max_usd', costUsd: 0 });
  expect(await fleet.run([pdfOf(2), ASK], BETWEEN)).toMatchObject({ status: 'completed' });
});

test('a count that fails for a moment is tried again, and fails no run', async () => {
  const faults = [[529, {}]];
  const fleet = await behindGateway(() => faults.pop());
  expect(await fleet.run([pdfOf(20), ASK], BETWEEN)).toMatchObject({ status: 'completed' });
  expect(faults).toEqual([]);
});

test('a linked PDF is taken as a full context window, which the default limit covers', async () => {
  const fleet = await scene([], [DONE]);
  const run = await fleet.run([LINKED, ASK], { maxUsd: 5 });
  expect(run).toMatchObject({ reason: 'max_usd', costUsd: 0, message: expect.stringContaining('linked PDF') });
  expect(await fleet.run([LINKED, ASK])).toMatchObject({ status: 'completed' });
});
