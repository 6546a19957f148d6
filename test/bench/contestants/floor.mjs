// The SDK in a loop. Nothing is durable.
import { plainStep } from '../race/plain-step.mjs';

export async function start({ task }) {
  const step = plainStep(task);
  let lastTranscript;
  return {
    async run(_id, goal) {
      const messages = [{ role: 'user', content: goal }];
      let output;
      while (output === undefined) output = await step(messages);
      lastTranscript = messages;
      return output;
    },
    // A workload's transcripts differ in size only by the digits of their ids.
    transcriptBytes: () => Buffer.byteLength(JSON.stringify(lastTranscript)),
  };
}
