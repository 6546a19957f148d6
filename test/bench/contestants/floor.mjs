// The SDK in a loop. Nothing is durable.
import { loop } from '../race/plain-loop.mjs';
import { modelCaller } from '../race/plain-model.mjs';

export async function start({ task }) {
  const callModel = modelCaller(task);
  let lastTranscript;
  const callAndKeep = (messages) => {
    lastTranscript = messages;
    return callModel(messages);
  };
  return {
    run: (_id, goal) => loop(goal, callAndKeep, task.runTool),
    // A workload's transcripts differ in size only by the digits of their ids.
    transcriptBytes: () => Buffer.byteLength(JSON.stringify(lastTranscript)),
  };
}
