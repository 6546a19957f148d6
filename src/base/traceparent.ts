/** W3C Trace Context's `traceparent`, which is how a run remembers its trace. */
import type { SpanContext } from '@opentelemetry/api';
import { loadOpenTelemetry } from './libraries.cjs';

const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;

/** The trace that a new run continues: the one that its goal names, or else the caller's. */
export function producersTraceparent(given: string | undefined): string | undefined {
  const { isSpanContextValid, trace } = loadOpenTelemetry();
  const span = parseTraceparent(given) ?? trace.getActiveSpan()?.spanContext();
  return span && isSpanContextValid(span) ? formatTraceparent(span) : undefined;
}

export function parseTraceparent(text: string | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags] = (text && TRACEPARENT.exec(text)) || [];
  if (!traceId || !spanId || !flags) return undefined;
  const span = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return loadOpenTelemetry().isSpanContextValid(span) ? span : undefined;
}

export function formatTraceparent({ traceId, spanId, traceFlags }: SpanContext): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
}
