/** One of the caps that a call is under. */
export interface Cap {
  scope: string;
  /** For a scope whose limit is not stored with it. */
  limitUsd?: number;
  /** Nobody set it, so it does not keep a model with no known price from running. */
  byDefault?: boolean;
}
