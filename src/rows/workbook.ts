import { unzipSync, zipSync } from 'fflate';
import { StepherdError } from '../base/errors.ts';
import { formatBytes } from '../base/limits.ts';

const MOST_UNPACKED_BYTES = 200 * 1024 * 1024;
const NUMBER_CELL =
  /(<(?:\w+:)?c\s([^<>]*)>(?:<(?:\w+:)?f\b[^<>]*(?:\/>|>[^<]*<[^<>]*>))?<(?:\w+:)?v>)(\d+)(?:\.0)?(?=<)/g;

/**
 * Does what read-excel-file does not: refuses a workbook too big to read whole, before it is unpacked, and writes
 * into each number the leading zeros that its format shows. An id seen as 00042 is stored as 42.
 */
export function prepareWorkbook(zip: Buffer): Buffer {
  let unpacked = 0;
  const isXml = (name: string): boolean => /\.(xml|rels)$/.test(name);
  const { 'xl/styles.xml': styles } = unzipSync(zip, {
    filter({ name, originalSize }) {
      if (isXml(name)) unpacked += originalSize;
      checkWorkbookSize(unpacked);
      return name === 'xl/styles.xml';
    },
  });
  const digits = digitsByStyle(Buffer.from(styles ?? []).toString());
  if (!digits.some(Boolean)) return zip;

  const parts = unzipSync(zip, { filter: ({ name }) => isXml(name) });
  for (const [name, bytes] of Object.entries(parts)) {
    if (!name.startsWith('xl/worksheets/')) continue;
    const padded = Buffer.from(bytes)
      .toString()
      .replace(NUMBER_CELL, (cell, opening: string, attributes: string, number: string) => {
        if ((attribute(attributes, 't') ?? 'n') !== 'n') return cell;
        return opening + number.padStart(digits[Number(attribute(attributes, 's') ?? 0)] ?? 0, '0');
      });
    parts[name] = Buffer.from(padded);
  }
  return Buffer.from(zipSync(parts, { level: 0 }));
}

export function checkWorkbookSize(bytes: number): void {
  if (bytes <= MOST_UNPACKED_BYTES) return;
  throw new StepherdError(
    'too_large',
    `A workbook may hold ${formatBytes(MOST_UNPACKED_BYTES)} once unpacked, and this holds more. ` +
      'Save the sheet as CSV, which has no limit.',
  );
}

/** For each cell style, how many digits a format such as `00000` pads to, or 0. */
function digitsByStyle(xml: string): number[] {
  const tags = (within: string, name: string): string[] =>
    (xml.split(new RegExp(`</?(?:\\w+:)?${within}\\b`))[1] ?? '').match(
      new RegExp(`<(?:\\w+:)?${name}\\b[^<>]*`, 'g'),
    ) ?? [];
  const formats = new Map(
    tags('numFmts', 'numFmt').map((tag) => [attribute(tag, 'numFmtId'), attribute(tag, 'formatCode')]),
  );
  return tags('cellXfs', 'xf').map(
    (tag) => /^0{2,}(?=;|$)/.exec(formats.get(attribute(tag, 'numFmtId')) ?? '')?.[0].length ?? 0,
  );
}

function attribute(tag: string, name: string): string | undefined {
  return new RegExp(`(?:^|\\s)${name}="([^"]*)"`).exec(tag)?.[1];
}
