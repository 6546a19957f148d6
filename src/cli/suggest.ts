import type { PendingCall, Run } from '../run/run.ts';
import { paint } from './print/terminal.ts';
import { exactJson, oneLine, shellWord } from './print/text.ts';
import type { SettingFlags } from './settings.ts';

/** A command to copy into a shell, for the fleet that `flags` chose. A Redis URL is left out: it may hold a password. */
export function suggest(flags: SettingFlags, command: string, args: string[], options: string[] = []): string {
  const { namespace, jobs } = flags;
  const all = [...options, ...(namespace ? ['--namespace', namespace] : []), ...(jobs ? ['--jobs', jobs] : [])];
  const words = args.some((arg) => arg.startsWith('-')) ? [...all, '--', ...args] : [...args, ...all];
  return `stepherd ${command} ${words.map(shellWord).join(' ')}`;
}

interface Question {
  heading: string;
  answers: { command: string; options(attempt: number): string[]; effect: string }[];
}

// With the attempt, a command that is pasted twice or late cannot run the write once more.
const verdict = (flag: string) => (attempt: number) => ['--attempt', String(attempt), flag];

const QUESTIONS: Record<PendingCall['reason'], Question> = {
  approval: {
    heading: 'waits for approval, with exactly this input:',
    answers: [
      { command: 'approve', options: () => [], effect: 'To let it run' },
      { command: 'deny', options: () => [], effect: 'To refuse it (--reason TEXT tells the model why)' },
    ],
  },
  outcome_unknown: {
    heading: 'may or may not have happened, with exactly this input:',
    answers: [
      { command: 'resolve', options: verdict('--happened'), effect: 'If it did (--result JSON records what it gave)' },
      { command: 'resolve', options: verdict('--not-happened'), effect: 'If it did not, to run it again' },
    ],
  },
};

/** Each call that waits for a person, with its whole input and the commands that answer it. */
export function formatPending({ id, pending }: Run, flags: SettingFlags, more: string[] = []): string[] {
  return pending.flatMap(({ callId, tool, input, reason, runId, attempt }) => [
    '',
    `${paint('yellow', 'Pending')}  ${paint('cyan', oneLine(tool))} (${oneLine(callId)}${runId ? `, of the sub-agent ${oneLine(runId)}` : ''}) ${QUESTIONS[reason].heading}`,
    exactJson(input).replace(/^/gm, '  '),
    ...QUESTIONS[reason].answers.flatMap(({ command, options, effect }) => [
      paint('dim', `${effect}:`),
      `  ${suggest(flags, command, [id, callId], [...more, ...options(attempt)])}`,
    ]),
  ]);
}
