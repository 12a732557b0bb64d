//! Logs, and the trace context that travels in every message.

use std::collections::HashMap;
use std::io::IsTerminal;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{EnvFilter, LevelFilter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const TRACEPARENT: &str = "traceparent";

/// Logs go to standard error, at the level that `RUST_LOG` sets.
pub fn init() {
    let tracer = SdkTracerProvider::builder().build().tracer("tidegate");
    let level = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,async_nats=off".into());
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry()
        .with(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(LevelFilter::INFO))
        .with(logs.with_filter(level))
        .init();
}

/// The current span as a W3C `traceparent`.
pub fn current_trace() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

/// Makes `span`, which must not have been entered yet, a child of the given `traceparent`.
pub fn continuing(trace: Option<&str>, span: Span) -> Span {
    if let Some(trace) = trace {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), trace.to_owned())]);
        // This fails only for a span that is not recorded, which needs no parent.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span
}
