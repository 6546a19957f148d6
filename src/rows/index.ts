export { type OpenOptions, openRows, type RowsFile } from './open.ts';
export { checkOutput, type Exported, type OutputFormat, type Results, streamRows, writeRows } from './write.ts';
