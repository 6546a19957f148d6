import type { Agent } from '../../agent/agent.ts';
import { withSubagents } from '../../agent/subagent.ts';
import { plural } from '../../base/figures.ts';
import { checkClaude } from '../doctor/claude.ts';
import { attempt, type Finding, fault, ok } from '../doctor/finding.ts';
import { checkRedis } from '../doctor/redis.ts';
import { EXIT } from '../exit.ts';
import { loadAgents } from '../jobs.ts';
import { type Colour, paint, print, printJson } from '../print/terminal.ts';
import { oneLine } from '../print/text.ts';
import { readSettings, readSomeSettings, type SettingFlags } from '../settings.ts';

export async function doctor(flags: SettingFlags & { json?: boolean }): Promise<void> {
  const findings = await examine(flags);
  const [faults, warnings] = ['fault', 'warning'].map(
    (wanted) => findings.filter(({ level }) => level === wanted).length,
  ) as [number, number];
  if (faults > 0) process.exitCode = EXIT.error;
  if (flags.json) return printJson({ ok: faults === 0, findings });
  print(...findings.map(formatFinding), '', `${plural(faults, 'fault')}, ${plural(warnings, 'warning')}.`);
}

async function examine(flags: SettingFlags): Promise<Finding[]> {
  const settings = await attempt('settings', () => {
    readSettings(flags);
    return [ok('settings', 'All are valid.')];
  });
  let agents: Agent[] = [];
  const jobs = await attempt('jobs', async () => {
    const faults: Finding[] = [];
    agents = await loadAgents(readSomeSettings(['jobs'], flags).jobs, ({ message }) =>
      faults.push(fault('jobs', message)),
    );
    return faults.length > 0 ? faults : [ok('jobs', `Loaded ${agents.map(({ name }) => name).join(', ')}.`)];
  });
  const names = agents.map(({ name }) => name);
  const [redis, claude] = await Promise.all([
    attempt('redis', () => checkRedis(flags, names)),
    attempt('key', () => checkClaude(flags, withSubagents(agents))),
  ]);
  return [checkNode(process.versions.node), ...settings, ...redis, ...jobs, ...claude];
}

/** The range is that of `engines` in package.json. */
export function checkNode(version: string): Finding {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  if (major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19))
    return ok('node', `Node ${version}.`);
  return fault('node', `Node ${version} is not supported: install 22.12 or later, or 20.19.`);
}

const COLOURS: Record<Finding['level'], Colour> = { ok: 'green', warning: 'yellow', fault: 'red', skipped: 'dim' };

function formatFinding({ check, level, message }: Finding): string {
  return `${paint(COLOURS[level], level.padEnd(8))} ${check.padEnd(12)} ${oneLine(message, 1000)}`;
}
