import { type BacklogRecord, noteFindings } from '../../store/backlogs/record.ts';
import type { Store } from '../../store/store.ts';

const HELD_UP = 'A batch is held up, and will be tried again:';

/** Adds a sentence to what a backlog says of itself, once, so that none hides another. */
export function addRemark(store: Store, backlog: BacklogRecord, sentence: string, replaced = ''): Promise<void> {
  const remark = backlog.remark?.replace(replaced, '') ?? '';
  return setRemark(store, backlog, remark.includes(sentence) ? remark : `${sentence} ${remark}`);
}

/** Says why a batch is held up or, with no cause, that it no longer is. */
export function noteHoldUp(store: Store, backlog: BacklogRecord, cause?: string): Promise<void> {
  const [lasting = ''] = backlog.remark?.split(HELD_UP) ?? [];
  return setRemark(store, backlog, cause ? `${lasting.trim()} ${HELD_UP} ${cause}` : lasting);
}

async function setRemark(store: Store, backlog: BacklogRecord, text: string): Promise<void> {
  const remark = text.trim();
  if (remark === (backlog.remark ?? '')) return;
  backlog.remark = remark;
  await noteFindings(store, backlog, { remark }, { always: true });
}
