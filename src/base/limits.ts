const KB = 1024;
const MB = 1024 * KB;

/** The stated limits. Input past one is refused; a result past one is cut and marked. */
export const LIMITS = {
  idChars: 256,
  goalBytes: 10 * MB,
  contextBytes: 256 * KB,
  nesting: 100,
  /** In one goal, row or result. Each text, number, array and object is one. */
  values: 1_000_000,
  storedResultBytes: 16 * MB,
  shownCharsPerCall: 100_000,
  shownCharsPerStep: 400_000,
  childDepth: 5,
  childrenAtOnce: 250,
  descendants: 1000,
  pageSize: 1000,
  /** A page of runs or rows ends early once it holds this much. */
  pageBytes: 8 * MB,
} as const;

/** The most JSON in which a goal may arrive. Many writers escape all that is not ASCII, which can triple it. */
export const MOST_GOAL_JSON_BYTES = 3 * LIMITS.goalBytes + 2 * MB;

/** The most values that are parsed at once, as in a request's body, which may hold many goals or rows. */
export const MOST_PARSED_VALUES = 2 * LIMITS.values;

export function formatBytes(bytes: number): string {
  return bytes >= MB ? `${Number((bytes / MB).toFixed(1))} MB` : `${Math.ceil(bytes / KB)} KB`;
}
