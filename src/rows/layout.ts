import type { Json, JsonObject } from '../base/json.ts';
import { findColumn } from '../client/backlogs/template.ts';
import type { RowResult } from '../run/backlog.ts';
import { Names } from './names.ts';

/** A row's values, in the order of the header. `undefined` where the row has no such field. */
export type Values = (Json | undefined)[];

/** The columns of an export. They are known only once every row has been seen, since answers differ in their fields. */
export class Layout {
  readonly #own: string[];
  readonly #ownByKey = new Map<string, string>();
  readonly #fields = new Set<string>();
  #hasPlainAnswer = false;

  constructor(columns: string[]) {
    this.#own = [...columns];
  }

  see({ cells, output }: Shown): void {
    for (const key of Object.keys(cells)) {
      if (this.#ownByKey.has(key)) continue;
      const column = findColumn(this.#own, key);
      const isNew = column === undefined || (column !== key && Object.hasOwn(cells, column));
      if (isNew) this.#own.push(key);
      this.#ownByKey.set(key, isNew ? key : column);
    }
    if (isStructured(output)) for (const field of Object.keys(output)) this.#fields.add(field);
    else if (output !== null) this.#hasPlainAnswer = true;
  }

  header(): string[] {
    const names = new Names(this.#own);
    const added = ['status', 'reason', 'cost_usd', ...(this.#hasAnswerColumn() ? ['answer'] : []), ...this.#fields];
    return [...this.#own, ...added.map((name) => names.take((attempt) => 'stepherd_'.repeat(attempt) + name))];
  }

  valuesOf({ cells, status, reason, costUsd, output }: Shown): Values {
    const own = new Map(Object.entries(cells).map(([key, cell]) => [this.#ownByKey.get(key), cell]));
    const fields = new Map(isStructured(output) ? Object.entries(output) : []);
    return [
      ...this.#own.map((column) => own.get(column)),
      status,
      reason,
      costUsd === null ? null : Number(costUsd.toFixed(9)),
      ...(this.#hasAnswerColumn() ? [isStructured(output) ? null : output] : []),
      ...[...this.#fields].map((field) => fields.get(field) ?? null),
    ];
  }

  #hasAnswerColumn(): boolean {
    return this.#hasPlainAnswer || this.#fields.size === 0;
  }
}

/** What an export shows of a result. */
export type Shown = Pick<RowResult, 'cells' | 'status' | 'reason' | 'costUsd' | 'output'>;

function isStructured(output: Json): output is JsonObject {
  return typeof output === 'object' && output !== null && !Array.isArray(output);
}
