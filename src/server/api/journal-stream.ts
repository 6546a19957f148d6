import { SMALL_BYTES } from '../../base/byte-budget.ts';
import type { Slice } from '../../client/slices.ts';
import type { RunEvent } from '../../run/run.ts';
import { writeOut } from './memory.ts';
import type { Exchange } from './route.ts';

/** Sends the text that `show` makes of each event, and holds only one slice of the run in memory meanwhile. */
export async function streamJournal(
  { response, memory }: Pick<Exchange, 'response' | 'memory'>,
  slices: AsyncIterable<Slice>,
  show: (event: RunEvent) => string,
  signal: AbortSignal,
): Promise<void> {
  for await (const slice of slices) {
    const release = await memory.leaving.take(slice.bytes, signal);
    try {
      const bytes = await textOf(slice, show);
      if (bytes.length <= SMALL_BYTES) release();
      await writeOut(response, bytes, memory, signal);
    } finally {
      release();
    }
  }
}

// A function of its own, so that the events are not kept while a slow caller reads.
async function textOf(slice: Slice, show: (event: RunEvent) => string): Promise<Buffer> {
  return Buffer.from((await slice.read()).map(show).join(''));
}
