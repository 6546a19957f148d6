import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';

const CHARS_AT_ONCE = 65_536;

/** Keeps values on disk between two passes, so that a million of them need no memory. */
export class Spool<Value> {
  readonly #file: FileHandle;
  #pending = '';

  static async open<Value>(folder: string): Promise<Spool<Value>> {
    const path = join(folder, `.stepherd-${randomUUID()}.tmp`);
    const file = await open(path, 'wx+', 0o600);
    // The file is unlinked while open, so the system frees it when this process ends, even by a crash.
    await rm(path);
    return new Spool(file);
  }

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  async add(value: Value): Promise<void> {
    this.#pending += `${JSON.stringify(value)}\n`;
    if (this.#pending.length >= CHARS_AT_ONCE) await this.#flush();
  }

  async *batches(): AsyncGenerator<Value[]> {
    await this.#flush();
    let unfinished = '';
    for await (const piece of this.#file.createReadStream({ start: 0, encoding: 'utf8', autoClose: false })) {
      const lines: string[] = piece.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      yield lines.map((line) => JSON.parse(line));
    }
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #flush(): Promise<void> {
    await this.#file.appendFile(this.#pending);
    this.#pending = '';
  }
}
