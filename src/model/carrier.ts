import type { Question, ResponseHeaders } from '../loop/model.ts';

/** Takes a request's bytes to the API, and brings back the bytes of its reply. */
export interface Carrier {
  /** For everything but replies. */
  readonly client: AnthropicClient;
  send(body: Buffer, receiver: Receiver, question: Question): Sending;
  close?(): Promise<void>;
}

/** Hears only of a success. */
export interface Receiver {
  onHeaders(headers: ResponseHeaders): void;
  onChunk(chunk: Uint8Array): void;
}

export interface Sending {
  /** Rejects with one of the SDK's errors, or with what the receiver threw. */
  done: Promise<void>;
  abort(): void;
}

/** The part of an SDK client that is used, so that any copy of the SDK fits, and its Bedrock and Vertex clients. */
export interface AnthropicClient {
  messages: {
    create(params: never, options: never): { asResponse(): Promise<Response> };
    countTokens?(params: never, options: never): PromiseLike<{ input_tokens: number }>;
  };
}

/** A user's own client may sign, rewrite or reroute each request, so each goes through it. */
export function throughClient(client: AnthropicClient): Carrier {
  return {
    client,
    send(body, receiver, { model, maxTokens }) {
      const controller = new AbortController();
      const params = { model, max_tokens: maxTokens, messages: [], stream: true };
      const options = {
        // The Bedrock and Vertex clients rewrite the body, and can do so only for a string.
        body: body.toString(),
        headers: { 'content-type': 'application/json' },
        maxRetries: 0,
        signal: controller.signal,
      };
      async function receive(): Promise<void> {
        const response = await client.messages.create(params as never, options as never).asResponse();
        receiver.onHeaders(response.headers);
        for await (const chunk of response.body ?? []) receiver.onChunk(chunk);
      }
      return { done: receive(), abort: () => controller.abort() };
    },
  };
}
