//! Logs, traces, and the trace context that travels in every message.

mod decisions;
mod spans;

use spans::{TRACER, context_of};
pub use spans::{continuing, current_trace, figure, note, record_span};

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use decisions::Decisions;
pub use opentelemetry::KeyValue;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SdkTracerProvider};
use proto_schemas::{Event, JournalEntry};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::bus::Bus;

/// Spans with this target are exported. Any other only adds its fields to log lines.
pub const TRACED: &str = "tidegate::traced";

/// A span for one step of a decision about `job`, which continues the `traceparent` given.
#[macro_export]
macro_rules! step {
    ($name:literal, $job:expr, $parent:expr) => {
        $crate::telemetry::continuing(
            $parent,
            tracing::info_span!(target: $crate::telemetry::TRACED, $name, job = %$job, trace_id = tracing::field::Empty),
        )
    };
}

pub struct Telemetry {
    provider: SdkTracerProvider,
    decisions: Option<Decisions<BatchSpanProcessor>>,
}

impl Telemetry {
    /// For a process that runs services. Logs go to standard error: as text to a terminal, and
    /// otherwise as JSON lines. Traces go wherever the standard `OTEL_*` variables say.
    pub fn for_services(name: &str) -> Result<Self> {
        let level = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| "info,async_nats=off,krafka=off".into());
        let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let logs = match std::io::stderr().is_terminal() {
            true => logs.with_target(false).boxed(),
            false => logs.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let mut provider = SdkTracerProvider::builder().with_resource(resource(name));
        let mut decisions = None;
        if is_exporting() {
            let exporter = opentelemetry_otlp::SpanExporter::builder()
                .build()
                .context("the OTEL_* variables are not usable")?;
            let processor =
                decisions.insert(Decisions::new(BatchSpanProcessor::builder(exporter).build()));
            provider = provider.with_span_processor(processor.clone());
        }
        let provider = provider.build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        tracing_subscriber::registry()
            .with(logs.with_filter(level))
            .with(trace_layer(&provider))
            .init();
        Ok(Self { provider, decisions })
    }

    /// For a command that only needs a trace context to put in its messages.
    pub fn for_command() {
        tracing_subscriber::registry()
            .with(trace_layer(&SdkTracerProvider::builder().build()))
            .init();
    }

    /// From now on, exports this process's part of each trace that leads to a journalled change.
    pub async fn follow_journal(&self, bus: &Bus) -> Result<()> {
        let Some(decisions) = self.decisions.clone() else { return Ok(()) };
        let mut entries = bus.subscribe::<JournalEntry>().await?;
        tokio::spawn(async move {
            while let Ok(delivery) = entries.next().await {
                if let Some(Event::Change(change)) =
                    delivery.decode::<JournalEntry>().map(|it| it.body.event)
                {
                    decisions
                        .keep(context_of(change.trace.as_deref()).span().span_context().trace_id());
                }
            }
        });
        Ok(())
    }

    /// Sends what is left, and does not wait long for an absent collector.
    pub fn close(self) {
        let _ = self.provider.shutdown_with_timeout(Duration::from_secs(1));
    }
}

fn trace_layer<S>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S>
where
    S: tracing::Subscriber + for<'a> tracing_subscriber::registry::LookupSpan<'a>,
{
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer(TRACER));
    let layer = layer
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    layer.with_filter(filter_fn(|metadata| metadata.target() == TRACED))
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_lowercase()
}

fn is_exporting() -> bool {
    let exporter = variable("OTEL_TRACES_EXPORTER");
    let endpoint =
        variable("OTEL_EXPORTER_OTLP_ENDPOINT") + &variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
    variable("OTEL_SDK_DISABLED") != "true"
        && exporter != "none"
        && (exporter == "otlp" || !endpoint.is_empty())
}

fn resource(name: &str) -> Resource {
    let named_by_user = !variable("OTEL_SERVICE_NAME").is_empty()
        || variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=");
    let resource = Resource::builder()
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if named_by_user { resource } else { resource.with_service_name(name.to_owned()) }.build()
}
