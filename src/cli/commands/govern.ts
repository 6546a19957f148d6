import { userInfo } from 'node:os';
import { StepherdError } from '../../base/errors.ts';
import type { Fleet } from '../../client/fleet.ts';
import { hasEnded, type Run } from '../../run/run.ts';
import { withFleet } from '../fleet.ts';
import { warnIfHeldUp } from '../follow.ts';
import { readJson, readText, refuseSurplus } from '../input.ts';
import { printBulk } from '../print/bulk.ts';
import { formatOutcome } from '../print/event.ts';
import { note, print, printJson, warn } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { readSettings } from '../settings.ts';
import { suggest } from '../suggest.ts';
import { agentsToServe, type WaitFlags, waitForRun } from '../waiting.ts';

interface Flags extends WaitFlags {
  by?: string;
  reason?: string;
  wait?: boolean;
}

interface ResolveFlags extends Flags {
  happened?: boolean | string;
  notHappened?: boolean;
  attempt?: number;
  result?: string;
  tool?: string;
  agent?: string;
  limit?: number;
  dryRun?: boolean;
}

interface SendFlags extends Flags {
  messageId?: string;
}

export function approve(id: string, callId: string, flags: Flags): Promise<void> {
  const by = whoDecides(flags);
  return act(id, flags, `Approved ${callId}, as ${by}.`, (fleet) => fleet.approve(id, callId, { by }));
}

export function deny(id: string, callId: string, flags: Flags): Promise<void> {
  const denial = { by: whoDecides(flags), reason: flags.reason };
  return act(id, flags, `Denied ${callId}, as ${denial.by}.`, (fleet) => fleet.deny(id, callId, denial));
}

export async function resolve(id: string | undefined, callId: string | undefined, flags: ResolveFlags): Promise<void> {
  const { tool, agent, limit, dryRun } = flags;
  const result = readJson(flags.result, '--result', `--result '{"id":"re_1"}'`);
  const resolution = { happened: readHappened(flags), result, attempt: flags.attempt, by: whoDecides(flags) };

  if (id !== undefined && callId !== undefined && [tool, agent, limit, dryRun].every((flag) => flag === undefined)) {
    const done = `Recorded that ${callId} ${resolution.happened ? 'happened' : 'did not happen'}, as ${resolution.by}.`;
    return act(id, flags, done, (fleet) => fleet.resolve(id, callId, resolution));
  }
  if (id !== undefined || tool === undefined || flags.wait) {
    const forms = 'RUN CALL (which takes --wait), or --tool NAME (which takes --agent, --limit and --dry-run)';
    throw new StepherdError('invalid', `Say which calls, in one of two ways: ${forms}.`);
  }

  await withFleet(readSettings(flags), async (fleet) => {
    const resolved = await fleet.resolveAll({ ...resolution, tool, agent, limit, dryRun });
    const lines = resolved.calls.map((call) => `${call.id} ${call.callId}`);
    if (flags.json) printJson(resolved);
    else printBulk(dryRun ? 'Would resolve' : 'Resolved', 'call', resolved.count, lines);
    if (resolved.passedOver > 0) {
      warn(`Waiting calls at another attempt: ${resolved.passedOver}. Look in the service again, and give --attempt.`);
    }

    const [first] = resolved.calls;
    if (first && !dryRun) await warnIfHeldUp(fleet, (await fleet.get(first.id)).agent);
  });
}

export async function cancel(id: string, flags: Flags): Promise<void> {
  const options = { by: whoDecides(flags), reason: flags.reason };
  const run = await withFleet(readSettings(flags), (fleet) => fleet.cancel(id, options));
  if (flags.json) printJson(run);
  else if (run.status === 'cancelled') print(formatOutcome(run));
  else if (hasEnded(run)) print(`The run had already ended, and stays ${formatOutcome(run)}`);
  else print('The run is being cancelled. A write that is under way finishes first.');
}

export async function send(id: string, given: string | undefined, flags: SendFlags, surplus: string[]): Promise<void> {
  refuseSurplus('message', ['send', id], given, surplus);
  const text = await readText('message', ['send', id], given);
  await act(id, flags, 'Sent.', (fleet) => fleet.send(id, text, { messageId: flags.messageId }));
}

export async function purge(id: string, flags: Flags): Promise<void> {
  await withFleet(readSettings(flags), (fleet) => fleet.purge(id));
  print(`Purged ${oneLine(id, 256)}.`);
  note("Redis's own files keep the old bytes until they are rewritten, as by BGREWRITEAOF.");
}

/** Does something to a run, and then follows it or says how it goes on. */
async function act(id: string, flags: Flags, done: string, change: (fleet: Fleet) => Promise<Run>): Promise<void> {
  const settings = readSettings(flags);
  await withFleet(settings, async (fleet, redisUrl) => {
    if (flags.wait) {
      const agents = await agentsToServe((await fleet.get(id)).agent, settings, flags);
      return waitForRun({ fleet, redisUrl, settings, agents }, flags, async () => {
        const after = (await fleet.timeline(id)).events.at(-1)?.id;
        const run = await change(fleet);
        note(done);
        return { ...run, after };
      });
    }

    const run = await change(fleet);
    if (flags.json) printJson(run);
    else print(`${oneLine(done, 1000)} The run is ${formatOutcome(run)}`);
    if (hasEnded(run)) return;
    await warnIfHeldUp(fleet, run.agent);
    note(`To ${settings.redisUrl ? 'follow it' : 'carry it on here'}: ${suggest(flags, 'wait', [id])}`);
  });
}

function readHappened({ happened, notHappened }: ResolveFlags): boolean {
  if (notHappened && happened === undefined) return false;
  if (!notHappened && /^(true|false)$/.test(String(happened))) return String(happened) === 'true';
  throw new StepherdError('invalid', 'Say what became of the call: end with either --happened or --not-happened.');
}

function whoDecides({ by }: Flags): string {
  try {
    return by ?? userInfo().username;
  } catch {
    // `userInfo` throws when the user id has no account, as in some containers.
    throw new StepherdError('invalid', 'This user has no name on the system: say who decides, with --by NAME.');
  }
}
