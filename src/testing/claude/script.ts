import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { check, StepherdError } from '../../base/errors.ts';
import { type Block, blocksOf, digest, isCall, isResult, isThinking, textOf } from './blocks.ts';
import { scriptedContent, scriptedStopReason } from './message.ts';
import { blocksIn, type Prompt } from './prompt.ts';
import type { RequestBody } from './request.ts';
import { fail, isMessageTurn, say, type Turn, turnSchema } from './turns.ts';

/** A list of turns for every conversation, or a function that gives one turn, or the list for this conversation. */
export type Script = Turn[] | ((request: ScriptRequest) => Turn | Turn[] | Promise<Turn | Turn[]>);

export interface ScriptRequest {
  body: RequestBody;
  /** The text of the first user message's first block. */
  goal: string;
  /** One more than the assistant messages so far. */
  step: number;
  /** The tool results since the last assistant message. */
  results: { callId: string; tool: string; text: string; isError: boolean }[];
  /** Whether `tool_choice` is `none`. */
  lastTurn: boolean;
}

export interface Cue {
  turn: Turn;
  /** Takes the reply's content, by which the script will find its place in the next request. */
  served?: (content: Block[]) => void;
}

const NO_CALLS_LEFT = say('I could not finish, and the goal is unresolved.');
const turnsSchema = z.array(turnSchema);

/** Returns the turns themselves: a parsed copy would reorder a recording's keys. */
function checkTurns(turns: unknown, subject: string): Turn[] {
  check(turnsSchema, turns, subject);
  return turns as Turn[];
}

/** Reads a script from a file that holds a JSON array of turns. */
export async function loadScript(path: string): Promise<Turn[]> {
  let turns: unknown;
  try {
    turns = JSON.parse(await readFile(path, 'utf8'));
  } catch (cause) {
    throw new StepherdError(
      'invalid',
      `The script ${path} cannot be read (${(cause as Error).message}). Give a file that holds a JSON array of turns.`,
      { cause },
    );
  }
  return checkTurns(turns, `The script ${path}`);
}

/** Chooses each request's turn. A conversation's place in a list follows from its history, so many can share one. */
export class ScriptPlayer {
  readonly #script: Script;
  /** Where a history that is asked again goes on from. */
  readonly #askedAgain = new Map<string, number>();
  /** Which turn answered a history: by history and reply, and by history alone for a reply that we cannot tell. */
  readonly #answered = new Map<string, number>();

  constructor(script: Script) {
    this.#script = typeof script === 'function' ? script : checkTurns(script, 'The script');
  }

  async next(body: RequestBody, prompt: Prompt): Promise<Cue> {
    const lastTurn = body.tool_choice?.type === 'none';
    if (typeof this.#script !== 'function') return this.#fromList(this.#script, prompt, lastTurn);

    let chosen: Turn | Turn[];
    try {
      chosen = await this.#script(describeRequest(body, prompt, lastTurn));
      checkTurns([chosen].flat(), 'What it returned');
    } catch (error) {
      return { turn: fail(400, { message: `The fake Claude's script failed. ${String(error)}` }) };
    }
    if (Array.isArray(chosen)) return this.#fromList(chosen, prompt, lastTurn);
    return { turn: lastTurn && hasCalls(chosen) ? NO_CALLS_LEFT : chosen };
  }

  #fromList(turns: Turn[], prompt: Prompt, lastTurn: boolean): Cue {
    const place = this.#resumeAt(prompt, lastTurn) ?? this.#afterLastReply(prompt);
    const index = lastTurn ? turns.findIndex((turn, i) => i >= place && !hasCalls(turn)) : place;
    const turn = turns[index];
    if (!turn && lastTurn) return { turn: NO_CALLS_LEFT };
    if (!turn) {
      const message = `The fake Claude's script has run out: it has ${turns.length} turn(s), and this request needs turn ${place + 1}.`;
      return { turn: fail(400, { message }) };
    }

    const movesOn = turn.once || isDropped(turn, prompt);
    this.#askedAgain.set(askKey(prompt, prompt.history, lastTurn), movesOn ? index + 1 : index);
    const served = (content: Block[]): void => {
      this.#answered.set(prompt.history, index).set(replyKey(prompt.history, content), index);
    };
    return { turn, served };
  }

  /** The place of this history, or of the one that it extends with user text, if that was asked before. */
  #resumeAt(prompt: Prompt, lastTurn: boolean): number | undefined {
    const last = prompt.sides.at(-1);
    const shorter = last?.role === 'user' ? last.parts.map(({ through }) => through).reverse() : [prompt.history];
    return shorter
      .map(
        (history) =>
          this.#askedAgain.get(askKey(prompt, history, lastTurn)) ??
          this.#askedAgain.get(askKey(prompt, history, false)),
      )
      .find((place) => place !== undefined);
  }

  /** Zero if this script did not write the last reply. */
  #afterLastReply({ sides }: Prompt): number {
    const parts = sides.findLast(({ role }) => role === 'assistant')?.parts ?? [];
    const start = parts.findLast(({ before }) => this.#answered.has(before));
    if (!start) return 0;
    const reply = blocksIn(parts.slice(parts.indexOf(start)));
    return (this.#answered.get(replyKey(start.before, reply)) ?? this.#answered.get(start.before) ?? -1) + 1;
  }
}

// A last turn keeps a place of its own, so that what it skips is still there for a redrive.
const askKey = ({ head }: Prompt, history: string, lastTurn: boolean): string => `${head} ${history} ${lastTurn}`;

const replyKey = (history: string, content: Block[]): string =>
  digest(history, textOf(content).replace(/\s/g, ''), ...content.flatMap(({ id }) => id ?? []));

const hasCalls = (turn: Turn): boolean => isMessageTurn(turn) && scriptedContent(turn).some(isCall);

/** Whether a client throws this turn away and asks again. */
function isDropped(turn: Turn, prompt: Prompt): boolean {
  if (!isMessageTurn(turn) || turn.broken) return true;
  const content = scriptedContent(turn);
  switch (scriptedStopReason(turn)) {
    case 'end_turn':
    case 'stop_sequence':
      return textOf(content).trim() === '';
    case 'tool_use': {
      const ids = [...blocksIn(prompt.parts), ...content].filter(isCall).flatMap(({ id }) => id ?? []);
      return !content.some(isCall) || new Set(ids).size < ids.length;
    }
    case 'pause_turn':
      return content.every(isThinking);
    default:
      return true;
  }
}

function describeRequest(body: RequestBody, { sides }: Prompt, lastTurn: boolean): ScriptRequest {
  const calls = blocksIn(sides.at(-2)?.parts);
  return {
    body,
    goal: sides.find(({ role }) => role === 'user')?.parts[0]?.block.text ?? '',
    step: 1 + body.messages.filter(({ role }) => role === 'assistant').length,
    results: blocksIn(sides.at(-1)?.parts)
      .filter(isResult)
      .map(({ tool_use_id: callId = '', content, is_error }) => ({
        callId,
        tool: calls.find(({ id }) => id === callId)?.name ?? '',
        text: textOf(blocksOf(content)),
        isError: is_error ?? false,
      })),
    lastTurn,
  };
}
