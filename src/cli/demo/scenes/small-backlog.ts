import { join } from 'node:path';
import { dollars } from '../../../base/figures.ts';
import { PACKAGE_FOLDER } from '../../../base/package.ts';
import { openRows } from '../../../rows/index.ts';
import type { RowResult } from '../../../run/backlog.ts';
import { type ScriptRequest, say, type Turn } from '../../../testing/index.ts';
import { formatTable } from '../../print/table.ts';
import { print } from '../../print/terminal.ts';
import { oneLine } from '../../print/text.ts';
import { aside, claim } from '../narration.ts';
import type { Scene } from '../stage.ts';

const CLUES = {
  billing: /charged|invoice/i,
  delivery: /parcel/i,
  returns: /return/i,
  account: /password|account/i,
  product: /kettle|lamp/i,
};

export const smallBacklog: Scene = {
  title: 'A spreadsheet is classified under a dollar cap',

  async play(stage) {
    const { backlogs } = stage.fleet;
    const start = async () => {
      const source = await openRows(join(PACKAGE_FOLDER, 'jobs/tickets.csv'));
      const recipe = { agent: 'classify', idColumn: 'Ticket ID', goal: '{{Subject}}: {{Body}}' };
      return stage.runBacklog({ ...source, ...recipe, name: 'tickets', maxUsd: 1 }, classify);
    };
    aside('Each row of jobs/tickets.csv is one run of jobs/classify.ts.');
    const { rows, spentUsd, maxUsd } = await start();

    const table = [];
    for await (const row of backlogs.rows('tickets')) table.push(cellsOf(row));
    print('', ...formatTable(['ticket', 'subject', 'category', 'urgent'], table), '');
    claim(
      rows.completed === rows.total && spentUsd <= maxUsd,
      `All ${rows.total} rows completed, for ${dollars(spentUsd)} of a ${dollars(maxUsd)} cap.`,
    );
    claim((await start()).spentUsd === spentUsd, 'Started again with the same file, it paid for no row twice.');
  },
};

function classify({ goal }: ScriptRequest): Turn {
  const ticket = String(goal);
  const category = Object.entries(CLUES).find(([, clue]) => clue.test(ticket))?.[0] ?? 'other';
  return say({ category, urgent: /charged|password|tomorrow/i.test(ticket), summary: ticket.split(':')[0] });
}

function cellsOf({ id, cells, output }: RowResult): string[] {
  const { category = '', urgent = false } = (output ?? {}) as { category?: string; urgent?: boolean };
  return [id, cells.Subject, category, urgent ? 'yes' : 'no'].map((cell) => oneLine(cell));
}
