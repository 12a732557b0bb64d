//! Spans, and the `traceparent` that carries a trace from one service to the next.

use std::collections::HashMap;

use opentelemetry::KeyValue;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, TraceContextExt, Tracer};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use proto_schemas::Time;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub(super) const TRACER: &str = "tidegate";
const TRACEPARENT: &str = "traceparent";

pub(super) fn context_of(trace: Option<&str>) -> opentelemetry::Context {
    let carrier: HashMap<_, _> =
        trace.map(|trace| (TRACEPARENT.to_owned(), trace.to_owned())).into_iter().collect();
    TraceContextPropagator::new().extract_with_context(&opentelemetry::Context::new(), &carrier)
}

/// The current span as a W3C `traceparent`.
pub fn current_trace() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

/// Puts `span`, which must not have been entered yet, in the given trace or else a new one, and
/// fills in its `trace_id` field for the logs.
pub fn continuing(trace: Option<&str>, span: Span) -> Span {
    let parent = context_of(trace);
    // This fails only for a span that is not exported, which needs no parent.
    let _ = span.set_parent(parent.clone());
    let contexts = [parent, span.context()].map(|context| context.span().span_context().clone());
    if let Some(context) = contexts.iter().find(|context| context.is_valid()) {
        span.record("trace_id", tracing::field::display(context.trace_id()));
    }
    span
}

/// A figure for a span, if it is known.
pub fn figure(name: &'static str, value: Option<f64>) -> Option<KeyValue> {
    value.map(|value| KeyValue::new(name, value))
}

/// Adds attributes to the current span.
pub fn note(attributes: impl IntoIterator<Item = KeyValue>) {
    let span = Span::current();
    attributes.into_iter().for_each(|attribute| span.set_attribute(attribute.key, attribute.value));
}

/// Adds a finished span to a trace. It may have begun in another process.
pub fn record_span(
    trace: Option<&str>,
    name: &'static str,
    began: Time,
    ended: Time,
    attributes: Vec<KeyValue>,
) {
    let tracer = opentelemetry::global::tracer(TRACER);
    let builder =
        tracer.span_builder(name).with_start_time(began.system_time()).with_attributes(attributes);
    builder.start_with_context(&tracer, &context_of(trace)).end_with_timestamp(ended.system_time());
}
