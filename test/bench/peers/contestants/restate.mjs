// Restate: an invocation a run; the model call and the tool call are each a journalled `ctx.run`.
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { createEndpointHandler, workflow } from '@restatedev/restate-sdk';
import { connect } from '@restatedev/restate-sdk-clients';
import { loop } from '../../race/plain-loop.mjs';
import { modelCaller } from '../../race/plain-model.mjs';

export const store = 'restate';

export async function start({ url, adminUrl, task, index }) {
  const callModel = modelCaller(task);
  const run = (ctx, goal) =>
    loop(
      goal,
      (messages) => ctx.run('model', () => callModel(messages)),
      (input) => ctx.run('tool', () => task.runTool(input)),
    );
  // A service for each process, in place of a load balancer. Either way, an invocation stays on one process.
  const service = `agent${index}`;
  const logger = ({ level }, ...parts) => level === 'error' && console.error(...parts);
  const handler = createEndpointHandler({ services: [workflow({ name: service, handlers: { run } })], logger });
  const server = createServer({ maxSessionMemory: 1000 }, handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const registered = await fetch(`${adminUrl}/deployments`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ uri: `http://127.0.0.1:${server.address().port}` }),
  });
  if (!registered.ok) throw new Error(await registered.text());
  const ingress = connect({ url });
  return { run: (id, goal) => ingress.call({ service, handler: 'run', key: id, parameter: goal }) };
}
