/** Exit statuses, besides 0. */
export const EXIT = {
  /** The command could not do what was asked. */
  error: 1,
  /** The run, or a row of the backlog, ended, but not as `completed`. */
  notCompleted: 2,
  needsPerson: 3,
  interrupted: 130,
} as const;
