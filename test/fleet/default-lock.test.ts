import { callTool } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { DONE, enqueue, processFleet } from './setup.ts';

test("with the default lock, another worker takes over a killed worker's step", async () => {
  const { fleet, processes } = await processFleet([callTool('read', { hold: true }), DONE], { lockMs: undefined });
  await Promise.all([processes.start(), processes.start()]);
  await enqueue(fleet, 'a');
  await (await processes.inCall()).kill();

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed', steps: 2 });
});
