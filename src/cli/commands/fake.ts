import { plural } from '../../base/figures.ts';
import { loadScript } from '../../testing/claude/script.ts';
import { startFakeClaude } from '../../testing/claude/server.ts';
import { note, print } from '../print/terminal.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function fake(path: string, { host, port }: { host?: string; port?: number }): Promise<void> {
  const stop = stopSignal();
  const script = await loadScript(path);
  const claude = await startFakeClaude({ script, host, port });
  note(`This is not Claude: it is scripted, and plays the ${plural(script.length, 'turn')} of ${path}.`);
  note('Use any key, and this as ANTHROPIC_BASE_URL:');
  print(claude.url);

  await stopped(stop);
  await claude.close();
}
