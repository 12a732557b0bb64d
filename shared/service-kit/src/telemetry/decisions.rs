//! Exports only the traces of decisions. Whether a poll leads to one is known only later, and in
//! another process, so finished spans are held for a moment until the journal names their trace.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use opentelemetry::{Context, TraceId};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};

const HELD_FOR: Duration = Duration::from_secs(30);
const MOST_HELD: usize = 8192;
const MOST_KEPT: usize = 256;

#[derive(Debug)]
pub struct Decisions<P>(Arc<Mutex<State<P>>>);

#[derive(Debug)]
struct State<P> {
    next: P,
    /// Both are oldest first.
    held: VecDeque<SpanData>,
    kept: VecDeque<TraceId>,
}

impl<P> Clone for Decisions<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: SpanProcessor> Decisions<P> {
    pub fn new(next: P) -> Self {
        Self(Arc::new(Mutex::new(State { next, held: VecDeque::new(), kept: VecDeque::new() })))
    }

    fn with<T>(&self, action: impl FnOnce(&mut State<P>) -> T) -> T {
        action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Passes on the trace's spans, both those held and those to come.
    pub fn keep(&self, trace: TraceId) {
        self.with(|state| {
            if state.kept.contains(&trace) {
                return;
            }
            if state.kept.len() == MOST_KEPT {
                state.kept.pop_front();
            }
            state.kept.push_back(trace);
            while let Some(at) =
                state.held.iter().position(|span| span.span_context.trace_id() == trace)
            {
                state.held.remove(at).into_iter().for_each(|span| state.next.on_end(span));
            }
        });
    }
}

impl<P: SpanProcessor> SpanProcessor for Decisions<P> {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        self.with(|state| {
            if state.kept.contains(&span.span_context.trace_id()) {
                return state.next.on_end(span);
            }
            let expired = |old: &SpanData| old.end_time + HELD_FOR < span.end_time;
            while state.held.len() >= MOST_HELD || state.held.front().is_some_and(expired) {
                state.held.pop_front();
            }
            state.held.push_back(span);
        });
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.with(|state| state.next.force_flush())
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.with(|state| state.next.shutdown_with_timeout(timeout))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.with(|state| state.next.set_resource(resource));
    }
}
