import type { Answer, Model, Question } from '../../loop/model.ts';
import { attempt } from '../../loop/user-code/attempt.ts';
import { promptBytes } from '../../model/request.ts';

// An entry lives five minutes from the start of the last request that used it.
const WARM_MS = 290_000;
const PATIENCE_MS = 10_000;
// No model caches fewer than 512 tokens.
const LEAST_BYTES = 2048;

/** What this process knows of one prefix in one model's cache. */
interface Prefix {
  warmUntil: number;
  /** Until the response to the call that is writing it begins, or that call fails and gives its answer. */
  writing?: Promise<Answer | undefined>;
}

/**
 * A cache entry can be read only once the response that wrote it has begun, so every call of a cold burst would pay
 * to write the same prefix. Here one goes first, and the others wait for it.
 */
export class Warmer {
  readonly #prefixes = new Map<string, Prefix>();

  warming(model: Model): Model {
    return {
      ask: async (question, signal) => {
        if (promptBytes(question.prompt).length < LEAST_BYTES) return model.ask(question, signal);
        const prefix = this.#prefix(question);
        const deadline = Date.now() + PATIENCE_MS;
        // If the call that leads fails, the first of its followers leads in its place.
        while (prefix.writing && !isWarm(prefix) && !signal.aborted && Date.now() < deadline) {
          const waited = await attempt(() => prefix.writing, deadline - Date.now(), signal);
          const failure = waited.kind === 'returned' ? waited.value : undefined;
          // These steps were claimed before the 429 held the model.
          if (failure?.kind === 'rate_limited' && !failure.paced) return { ...failure, paced: true };
        }

        const startedAt = Date.now();
        const leads = !prefix.writing && !isWarm(prefix);
        const answer = await (leads ? lead(model, prefix, question, signal) : model.ask(question, signal));
        if (answer.kind === 'reply') renew(prefix, startedAt);
        return answer;
      },
    };
  }

  #prefix({ model, prompt }: Question): Prefix {
    const key = `${model} ${prompt.version}`;
    const prefix = this.#prefixes.get(key) ?? { warmUntil: 0 };
    this.#prefixes.set(key, prefix);
    return prefix;
  }
}

async function lead(model: Model, prefix: Prefix, question: Question, signal: AbortSignal): Promise<Answer> {
  const startedAt = Date.now();
  let answer: Answer | undefined;
  let release = (): void => {};
  const writing = new Promise<Answer | undefined>((resolve) => {
    release = () => {
      if (prefix.writing === writing) prefix.writing = undefined;
      resolve(answer);
    };
  });
  prefix.writing = writing;
  const onHeaders: Question['onHeaders'] = (_headers, status) => {
    if (status !== 200) return;
    renew(prefix, startedAt);
    release();
  };
  try {
    answer = await model.ask({ ...question, onHeaders }, signal);
    return answer;
  } finally {
    release();
  }
}

function isWarm(prefix: Prefix): boolean {
  return prefix.warmUntil > Date.now();
}

function renew(prefix: Prefix, startedAt: number): void {
  prefix.warmUntil = Math.max(prefix.warmUntil, startedAt + WARM_MS);
}
