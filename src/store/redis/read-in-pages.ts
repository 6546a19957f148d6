const [FIRST_PAGE, LONGEST_PAGE, BYTES_A_PAGE] = [32, 500, 2 ** 21];

/** Reads items `from` up to, but not including, `to`; in pages sized by the last, so that large ones never hold Redis up. */
export async function readInPages<Item>(
  from: number,
  to: number,
  read: (start: number, end: number) => Promise<Item[]>,
  bytesOf: (item: Item) => number | undefined,
): Promise<Item[]> {
  const items: Item[] = [];
  for (let start = from, count = FIRST_PAGE; start < to; ) {
    const end = Math.min(start + count, to);
    const page = await read(start, end);
    items.push(...page);
    const bytes = page.reduce((total, item) => total + (bytesOf(item) ?? 0), 1);
    [start, count] = [end, Math.min(Math.ceil((count * BYTES_A_PAGE) / bytes), LONGEST_PAGE)];
  }
  return items;
}
