import { plain } from '../client/backlogs/template.ts';

/** Hands out column names that differ by more than letter case and spacing. */
export class Names {
  readonly #taken: Set<string>;

  constructor(taken: string[]) {
    this.#taken = new Set(taken.map(plain));
  }

  /** The first free name among `candidate(0)`, `candidate(1)`, … */
  take(candidate: (attempt: number) => string): string {
    for (let attempt = 0; ; attempt++) {
      const name = candidate(attempt);
      if (this.#taken.has(plain(name))) continue;
      this.#taken.add(plain(name));
      return name;
    }
  }
}
