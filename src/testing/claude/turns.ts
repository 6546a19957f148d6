import { z } from 'zod';

const status = z.int().min(200).max(599);
const headers = z.record(z.string(), z.string());
const blocks = z.array(z.looseObject({ type: z.string() }));
const anyTurn = { delayMs: z.number().nonnegative().optional(), once: z.boolean().optional() };
const breakage = z.enum(['cut', 'silent', 'ends_early', 'error_event']);

export const turnSchema = z.discriminatedUnion('kind', [
  z.strictObject({
    kind: z.literal('reply'),
    content: z.union([z.string(), blocks]),
    stopReason: z.string().optional(),
    stopDetails: z.unknown().optional(),
    usage: z.record(z.string(), z.unknown()).optional(),
    thinking: z.boolean().optional(),
    broken: breakage.optional(),
    ...anyTurn,
  }),
  z.strictObject({
    kind: z.literal('replay'),
    message: z.looseObject({ content: blocks, stop_reason: z.string().nullable() }),
    broken: breakage.optional(),
    ...anyTurn,
  }),
  z.strictObject({
    kind: z.literal('fail'),
    status,
    type: z.string().optional(),
    message: z.string().optional(),
    errorCode: z.string().optional(),
    headers: headers.optional(),
    body: z.unknown().optional(),
    ...anyTurn,
  }),
  z.strictObject({
    kind: z.literal('raw'),
    status: status.optional(),
    headers: headers.optional(),
    body: z.string(),
    ...anyTurn,
  }),
  z.strictObject({ kind: z.literal('drop'), ...anyTurn }),
]);

/** What the fake does with one request. Plain JSON, so a file can hold a script. */
export type Turn = z.infer<typeof turnSchema>;
export type TurnOf<Kind extends Turn['kind']> = Extract<Turn, { kind: Kind }>;
/** A turn that answers with a Message. */
export type MessageTurn = TurnOf<'reply' | 'replay'>;
export type Breakage = z.infer<typeof breakage>;
type Fields<Kind extends Turn['kind']> = Omit<TurnOf<Kind>, 'kind' | 'delayMs' | 'once' | 'broken'>;

export const isMessageTurn = (turn: Turn): turn is MessageTurn => turn.kind === 'reply' || turn.kind === 'replay';

/** A final answer. Anything but a string is sent as JSON text. */
export function say(answer: string | object): TurnOf<'reply'> {
  return reply({ content: typeof answer === 'string' ? answer : JSON.stringify(answer) });
}

/** One call. Its id is random unless given. */
export function callTool(name: string, input: unknown = {}, options: { id?: string } = {}): TurnOf<'reply'> {
  return reply({ content: [{ type: 'tool_use', ...options, name, input }] });
}

/** Several calls in one reply. */
export function callTools(...calls: [name: string, input?: unknown][]): TurnOf<'reply'> {
  return reply({ content: calls.map(([name, input = {}]) => ({ type: 'tool_use', name, input })) });
}

/**
 * Any reply. `stopReason` defaults to `tool_use` if there are calls, or else `end_turn`. `usage` overrides the simulated
 * figures that it names. `thinking: false` leaves out the thinking block.
 */
export function reply(fields: Fields<'reply'>): TurnOf<'reply'> {
  return { kind: 'reply', ...fields };
}

/** A recorded Message, untouched, as JSON or as a stream. Its signatures are accepted from then on. */
export function replay(message: object): TurnOf<'replay'> {
  return { kind: 'replay', message: message as TurnOf<'replay'>['message'] };
}

/** An HTTP error. `type` and `message` default to the API's for that status; `body` replaces the whole body. */
export function fail(status: number, fields: Omit<Fields<'fail'>, 'status'> = {}): TurnOf<'fail'> {
  return { kind: 'fail', status, ...fields };
}

/** A 429 with `retry-after`. */
export function rateLimited(seconds: number): TurnOf<'fail'> {
  return fail(429, { headers: { 'retry-after': String(seconds) } });
}

/** Exactly this body. The status defaults to 200, and the content type to what the body looks like. */
export function raw(fields: Fields<'raw'>): TurnOf<'raw'> {
  return { kind: 'raw', ...fields };
}

/** Closes the connection without answering. */
export function dropConnection(): TurnOf<'drop'> {
  return { kind: 'drop' };
}

/** Starts a reply, then destroys the socket, stalls, ends with no `message_stop`, or sends an overloaded error. */
export function broken(turn: MessageTurn, how: Breakage): MessageTurn {
  return { ...turn, broken: how };
}

/** Takes `delayMs` to answer. A stream sends `message_start` at once, and pings meanwhile. */
export function slow<Slowed extends Turn>(turn: Slowed, delayMs: number): Slowed {
  return { ...turn, delayMs };
}

/** Served once: the same history, asked again, gets the next turn. */
export function once<Single extends Turn>(turn: Single): Single {
  return { ...turn, once: true };
}
