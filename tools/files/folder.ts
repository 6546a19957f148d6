// The fence around the folder. Every path from the model goes through `locate`.
import { constants } from 'node:fs';
import { open, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative } from 'node:path';
import { ToolError } from 'stepherd';

/** The real path of something in the folder. It refuses a way out and a dot file, whether named or linked to. */
export async function locate(folder: string, path: string): Promise<string> {
  const root = await realpath(folder);
  refuseUnlessInside(path);

  // One name at a time, so that no answer tells what exists behind a link that leads out.
  let real = root;
  for (const name of namesIn(path)) {
    real = await realpath(join(real, name)).catch(() => {
      throw refusal('not_found', 'There is nothing at that path. list_files shows what there is.');
    });
    refuseUnlessInside(relative(root, real));
  }
  return real;
}

/** Dot files are where secrets live: .env, .git, .ssh. */
export function isHidden(name: string): boolean {
  return name.startsWith('.');
}

/** At most `mostBytes` of a text file, however large it is. `next` is where to go on from, if there is more. */
export async function readText(
  file: string,
  offset: number,
  mostBytes: number,
): Promise<{ text: string; next?: number }> {
  // Opening a named pipe would otherwise wait for ever.
  const handle = await open(file, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    if (!(await handle.stat()).isFile())
      throw refusal('not_a_file', 'That is not a file. For a folder, use list_files.');
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(mostBytes + 1), { position: offset });
    const bytes = buffer.subarray(0, bytesRead);
    if (bytes.includes(0)) throw refusal('binary_file', 'That file is not text.');
    if (bytesRead <= mostBytes) return { text: bytes.toString() };

    let end = mostBytes;
    while (end > mostBytes - 3 && isInsideCharacter(bytes.readUInt8(end))) end -= 1;
    return { text: bytes.toString('utf8', 0, end), next: offset + end };
  } finally {
    await handle.close();
  }
}

export function refusal(code: string, message: string): ToolError {
  return new ToolError(code, message, { fields: ['path'] });
}

function refuseUnlessInside(path: string): void {
  const names = namesIn(path);
  if (isAbsolute(path) || names.includes('..')) {
    throw refusal('outside_folder', 'Give a path inside the project, relative to its top and without "..".');
  }
  if (names.some(isHidden)) throw refusal('hidden_file', 'Files and folders whose names begin with a dot are private.');
}

function namesIn(path: string): string[] {
  return path.split(/[/\\]/).filter((name) => name !== '' && name !== '.');
}

function isInsideCharacter(byte: number): boolean {
  return byte >> 6 === 0b10;
}
