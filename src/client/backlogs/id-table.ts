import { hash } from 'node:crypto';

// A slot is 96 bits of an id's hash, and then its number, which is 0 while the slot is free.
const HASH_WORDS = 3;
const SLOT_WORDS = HASH_WORDS + 1;

/**
 * A positive number for each id, kept outside the heap. A Map would keep every id, and with it the piece of the file that
 * it was cut from: taking in a million rows then peaks at 400 to 550 MB, and can exhaust a heap of 192 MB.
 */
export class IdTable {
  size = 0;
  #slots: Uint32Array = new Uint32Array(1024 * SLOT_WORDS);
  #last = { id: '', key: keyOf('') };

  get(id: string): number | undefined {
    return this.#slots[this.#find(this.#key(id)) + HASH_WORDS] || undefined;
  }

  set(id: string, value: number): void {
    const key = this.#key(id);
    const at = this.#find(key);
    if (!this.#slots[at + HASH_WORDS]) this.size += 1;
    this.#slots.set(key, at);
    this.#slots[at + HASH_WORDS] = value;
    if (this.size * SLOT_WORDS > 0.75 * this.#slots.length) this.#grow();
  }

  #key(id: string): number[] {
    if (id !== this.#last.id) this.#last = { id, key: keyOf(id) };
    return this.#last.key;
  }

  /** The slot that has the key, or else the free one where it belongs. */
  #find(key: ArrayLike<number>): number {
    const slots = this.#slots;
    for (let at = ((key[0] as number) * SLOT_WORDS) % slots.length; ; at = (at + SLOT_WORDS) % slots.length) {
      if (!slots[at + HASH_WORDS]) return at;
      if (slots[at] === key[0] && slots[at + 1] === key[1] && slots[at + 2] === key[2]) return at;
    }
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Uint32Array(2 * old.length);
    for (let at = 0; at < old.length; at += SLOT_WORDS) {
      const slot = old.subarray(at, at + SLOT_WORDS);
      if (slot[HASH_WORDS]) this.#slots.set(slot, this.#find(slot));
    }
  }
}

function keyOf(id: string): number[] {
  const hex = hash('sha256', id);
  return [0, 8, 16].map((from) => Number.parseInt(hex.slice(from, from + 8), 16));
}
