import type { Fleet } from '../../client/fleet.ts';
import { makeToken, startServer } from '../../server/index.ts';
import { doubleCharge } from '../demo/scenes/double-charge.ts';
import { killedWorker } from '../demo/scenes/killed-worker.ts';
import { largeRefund } from '../demo/scenes/large-refund.ts';
import { repeatedLookup } from '../demo/scenes/repeated-lookup.ts';
import { smallBacklog } from '../demo/scenes/small-backlog.ts';
import { type Scene, Stage } from '../demo/stage.ts';
import { EXIT } from '../exit.ts';
import { paint, print } from '../print/terminal.ts';
import { stopped, stopSignal } from '../signals.ts';

const SCENES: Scene[] = [doubleCharge, repeatedLookup, killedWorker, largeRefund, smallBacklog];

/** Plays each scene on a temporary fleet. It fails if anything that a scene claims did not happen. */
export async function demo({ live = false }: { live?: boolean }): Promise<void> {
  const stop = stopSignal();
  const stage = new Stage(live, stop);
  try {
    print(paint('bold', 'Stepherd demo'), '');
    await stage.open();
    for (const [index, scene] of SCENES.entries()) {
      print('', paint('bold', `━━ ${index + 1}/${SCENES.length}  ${scene.title} `.padEnd(80, '━')), '');
      await scene.play(stage);
    }
    print('', `Start a project of your own with ${paint('cyan', 'npx stepherd init')}.`);
    if (process.stdout.isTTY) await keepPagesOpen(stage.fleet, stop);
  } catch (error) {
    if (!stop.aborted) throw error;
    process.exitCode = EXIT.interrupted;
  } finally {
    await stage.close();
  }
}

async function keepPagesOpen(fleet: Fleet, stop: AbortSignal): Promise<void> {
  const server = await startServer({ fleet, port: 0, tokens: { operator: makeToken() } });
  print('', 'Browse these runs until you press Ctrl-C:', paint('cyan', server.signInUrl));
  await stopped(stop);
  await server.close();
}
