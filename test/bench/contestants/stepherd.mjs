// The built package, through its public API. Only the step ceiling and the concurrency are not its defaults.
import { connect, defineAgent, defineTool, startWorker } from 'stepherd';
import { z } from 'zod';

export const store = 'redis';

export async function start({ url, task, concurrency }) {
  const { model, system, maxSteps } = task;
  const readPage = defineTool({
    name: task.tool.name,
    description: task.tool.description,
    input: z.object({ page: z.int() }),
    effect: 'read',
    execute: task.runTool,
  });
  const agent = defineAgent({ name: 'reader', model, system, tools: [readPage], maxSteps });
  await startWorker({ agents: [agent], redisUrl: url, concurrency });
  const fleet = await connect({ redisUrl: url });

  return {
    async run(id, goal) {
      await fleet.enqueue({ agent: 'reader', goal, id });
      const run = await fleet.wait(id);
      if (run.status !== 'completed') throw new Error(`run ${id} is ${run.status} (${run.reason}): ${run.message}`);
      return run.output;
    },
  };
}
