import type { Run, RunEvent } from '../../run/run.ts';
import { formatEvent } from '../print/event.ts';
import { paint, print } from '../print/terminal.ts';
import { clean } from '../print/text.ts';
import type { WorkerProcess } from './worker-process.ts';

/** A claim that the demo makes about a run. The demo fails if the run's record does not support it. */
export function claim(holds: boolean, sentence: string): void {
  if (!holds) throw new Error(`The demo expected this, and it is not so: ${sentence}`);
  print(`${paint('green', '✔')} ${clean(sentence)}`);
}

export function aside(text: string): void {
  print(paint('dim', clean(text)));
}

/** As `stepherd run` shows it, and with the worker that finished each step. */
export function showEvent(event: RunEvent, workers: WorkerProcess[], scripted: boolean): void {
  const step = event.type === 'step' ? event.step : undefined;
  const worker = workers.find(({ id }) => id === step?.worker);
  const model = `${worker?.name} · ${scripted ? 'scripted model' : step?.model}`;
  print(...formatEvent(event.type === 'step' ? { ...event, step: { ...event.step, model } } : event));
}

export function showEnd({ output, unresolved }: Run): void {
  if (output !== null) showParagraph('Answer', String(output));
  if (unresolved !== null) showParagraph('Unresolved', unresolved);
  print('');
}

function showParagraph(label: string, text: string): void {
  const lines = clean(text).match(/\S.{0,75}(?=\s|$)|\S+/g) ?? [];
  print(paint('bold', label), ...lines.map((line) => `  ${line}`));
}
