/** OpenTelemetry spans, by the GenAI conventions. They hold names, ids, codes and counts, and nobody's text. */

import {
  type Attributes,
  type Context,
  context,
  isSpanContextValid,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { Agent } from '../../agent/agent.ts';
import { isToolError } from '../../agent/tool-error.ts';
import { formatTraceparent, parseTraceparent } from '../../base/traceparent.ts';
import type { Model } from '../../loop/model.ts';
import type { AroundCall, Next } from '../../loop/ports.ts';
import { billedFor } from '../../loop/reply/spending.ts';
import type { ReplyFacts } from '../../run/journal.ts';
import { allInputTokens } from '../../run/run.ts';
import type { Claimed } from '../../store/runs/claim.ts';

const SCOPE = 'stepherd';

/** What a traced step does differently. */
export interface StepTrace {
  /** This step's span is the root of the run's trace, so the run must save it. */
  root?: string;
  model: Model;
  aroundCall?: AroundCall;
}

/** Does a step's work inside an `invoke_agent` span. With no SDK registered, it only does the work. */
export function traceStep<Worked extends { next: Next }>(
  { claim, traceparent, totals, open }: Claimed,
  agent: Agent,
  model: Model,
  work: (trace: StepTrace) => Promise<Worked>,
): Promise<Worked> {
  // Never the active context, which is that of whoever started the worker.
  const parent = parseTraceparent(traceparent);
  const outer = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
  const span = startSpan('invoke_agent', agent.name, outer, {
    'gen_ai.provider.name': 'anthropic',
    'gen_ai.agent.name': agent.name,
    'gen_ai.conversation.id': claim.runId,
    'stepherd.step': open ? totals.steps : totals.steps + 1,
  });
  // A span that was not sampled is still valid, and is passed on so that the whole run is left out.
  if (!isSpanContextValid(span.spanContext())) return work({ model });

  const inner = trace.setSpan(outer, span);
  const root = parent ? undefined : formatTraceparent(span.spanContext());
  return within(span, inner, async () => {
    const worked = await work({ root, model: tracedModel(model, inner), aroundCall: tracedCalls(inner) });
    describeNext(span, worked.next);
    return worked;
  });
}

/** Has the registered SDK, if there is one, send the spans that it still holds. The API has no call for this. */
export async function flushSpans(): Promise<void> {
  const provider = (trace.getTracerProvider() as ProxyTracerProvider).getDelegate();
  await (provider as { forceFlush?(): Promise<void> }).forceFlush?.();
}

function describeNext(span: Span, next: Next): void {
  span.setAttribute('stepherd.outcome', next.kind === 'end' ? next.status : next.kind);
  if ('reason' in next) span.setAttribute('stepherd.reason', next.reason);
  if (next.kind === 'end' && next.status === 'failed') markFailed(span, next.reason);
}

function tracedModel(model: Model, step: Context): Model {
  return {
    ask(question, signal) {
      const span = startSpan('chat', question.model, step, {
        'gen_ai.provider.name': 'anthropic',
        'gen_ai.request.model': question.model,
        'gen_ai.request.max_tokens': question.maxTokens,
      });
      return within(span, trace.setSpan(step, span), async () => {
        const answer = await model.ask(question, signal);
        const spent = billedFor(answer);
        if (spent) span.setAttributes(describeReply(spent));
        if (answer.kind !== 'reply') markFailed(span, answer.kind === 'rejected' ? answer.reason : answer.kind);
        return answer;
      });
    },
  };
}

function describeReply({ model, stopReason, usage, costUsd }: ReplyFacts): Attributes {
  return {
    'gen_ai.response.model': model,
    'gen_ai.response.finish_reasons': stopReason ? [stopReason] : undefined,
    'gen_ai.usage.input_tokens': allInputTokens(usage),
    'gen_ai.usage.output_tokens': usage.output_tokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cache_read_input_tokens,
    'gen_ai.usage.cache_creation.input_tokens': usage.cache_creation_input_tokens,
    'stepherd.cost_usd': costUsd ?? undefined,
  };
}

function tracedCalls(step: Context): AroundCall {
  return ({ id, name }, signal, execute) => {
    const span = startSpan('execute_tool', name, step, {
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': id,
      'gen_ai.tool.type': 'function',
    });
    // A tool that ignores its signal may never settle, and a span that never ends is never sent.
    signal.addEventListener('abort', () => {
      markFailed(span, signal.reason?.name === 'TimeoutError' ? 'timeout' : 'interrupted');
      span.end();
    });
    return within(span, trace.setSpan(step, span), execute);
  };
}

function startSpan(operation: string, subject: string, parent: Context, attributes: Attributes): Span {
  attributes['gen_ai.operation.name'] = operation;
  const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
  return trace.getTracer(SCOPE).startSpan(`${operation} ${subject}`, { kind, attributes }, parent);
}

async function within<Result>(span: Span, active: Context, work: () => Result): Promise<Awaited<Result>> {
  try {
    return await context.with(active, work);
  } catch (thrown) {
    // An exception's message may quote a user, so it is not recorded.
    markFailed(span, isToolError(thrown) ? thrown.code : '_OTHER');
    throw thrown;
  } finally {
    if (span.isRecording()) span.end();
  }
}

function markFailed(span: Span, type: string): void {
  if (span.isRecording()) span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR });
}
