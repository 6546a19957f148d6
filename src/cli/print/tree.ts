import { dollars, plural } from '../../base/figures.ts';
import type { RunTree } from '../../client/reader.ts';
import type { Run } from '../../run/run.ts';
import { formatStatus } from './event.ts';
import { paint } from './terminal.ts';
import { oneLine } from './text.ts';

/** A run and its sub-agents' runs, a line each; nothing for a run that has none. */
export function formatTree(tree: RunTree): string[] {
  if (tree.children.length === 0) return [];
  return [
    '',
    `${paint('bold', 'Sub-agents')}  ${paint('dim', 'each cost includes the ended runs under it')}`,
    ...draw(tree),
  ];
}

function draw({ run, children }: RunTree): string[] {
  const branches = children.flatMap((child, index) => {
    const [fork, trunk] = index < children.length - 1 ? ['├─ ', '│  '] : ['└─ ', '   '];
    return draw(child).map((line, at) => paint('dim', at === 0 ? fork : trunk) + line);
  });
  return [describe(run), ...branches];
}

function describe(run: Run): string {
  return `${oneLine(run.id, 256)}  ${formatStatus(run)}  ${paint('dim', `${plural(run.steps, 'step')} · ${dollars(run.costUsd)}`)}`;
}
