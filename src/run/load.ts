/** An amount of each thing that the API limits. */
export type Load = [requests: number, inputTokens: number, outputTokens: number];

/** What a response's headers say, in the order of a `Load`, and null where they are silent. */
export type RateLimits = ({ perMinute: number; remaining: number } | null)[];
