import { appendFileSync, fstatSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';

/** Names what a call does to the world. It owes nothing to the fleet's own keys, which are under test. */
export function effectOf(run, tool, { n, order }) {
  return order ? `${tool} ${order}` : `${tool} ${run} ${n}`;
}

/** What has really happened: one file outside Redis, to which every process appends. */
export class Ledger {
  #file;
  #offset = 0;
  #entries = [];
  #effects = new Set();

  constructor(folder) {
    this.#file = openSync(join(folder, 'ledger'), 'a+');
  }

  write(entry) {
    appendFileSync(this.#file, `${JSON.stringify({ ...entry, pid: process.pid })}\n`);
  }

  /** The entries of these events, oldest first. */
  read(...events) {
    this.#catchUp();
    return this.#entries.filter(({ event }) => events.includes(event));
  }

  hasHappened(effect) {
    this.#catchUp();
    return this.#effects.has(effect);
  }

  #catchUp() {
    const bytes = Buffer.alloc(fstatSync(this.#file).size - this.#offset);
    readSync(this.#file, bytes, 0, bytes.length, this.#offset);
    this.#offset += bytes.lastIndexOf('\n') + 1;
    for (const line of bytes.toString().split('\n').slice(0, -1)) {
      const entry = JSON.parse(line);
      this.#entries.push(entry);
      this.#effects.add(entry.effect);
    }
  }
}
