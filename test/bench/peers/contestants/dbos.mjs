// DBOS: a workflow a run; the model call and the tool call are each a step. Started in process, its fastest path.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { loop } from '../../race/plain-loop.mjs';
import { modelCaller } from '../../race/plain-model.mjs';

export const store = 'postgres';

export async function start({ url, task }) {
  const callModel = modelCaller(task);
  const modelStep = (messages) => DBOS.runStep(() => callModel(messages), { name: 'model' });
  const toolStep = (input) => DBOS.runStep(() => task.runTool(input), { name: 'tool' });
  const agent = DBOS.registerWorkflow((goal) => loop(goal, modelStep, toolStep), { name: 'agent' });

  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return { run: (id, goal) => DBOS.withNextWorkflowID(id, () => agent(goal)) };
}
