//! A service that answers one kind of message and learns from it. It is written against these
//! traits, so the same code runs on NATS and in the simulator, and links neither NATS nor sled.

use anyhow::Result;
use config::Config;
use proto_schemas::wire::{Envelope, Message};
use proto_schemas::{Record, RouterReport, Target, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub trait Service {
    const NAME: &'static str;
    type Input: Message;
    /// What it keeps for each key of its input, and saves.
    type Learned: Default + Serialize + DeserializeOwned + Send + Sync;

    fn target(input: &Self::Input) -> Target;

    /// Nothing is recalled or traced for an input that does not concern it.
    fn concerns(_input: &Self::Input) -> bool {
        true
    }

    fn handle(
        config: &Config,
        input: Self::Input,
        learned: &mut Self::Learned,
        bus: &mut impl Link,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// The bus, the clock and the trace, as a service sees them while it handles one input.
pub trait Link: Send {
    fn now(&self) -> Time;

    fn publish<M: Message>(&mut self, message: M) -> impl Future<Output = Result<()>> + Send;

    /// `None` also if the bus cannot be read.
    fn latest<M: Message>(&mut self, target: &Target) -> impl Future<Output = Option<M>> + Send;

    /// What the bus still keeps of a target that has just come to this replica, oldest first.
    fn missed<M: Message>(&mut self, target: &Target) -> impl Future<Output = Vec<M>> + Send;

    /// The reports of the routers on one edge of a job.
    fn survey(
        &mut self,
        run_id: &str,
        edge: &str,
    ) -> impl Future<Output = Result<Vec<RouterReport>>> + Send;

    /// The controller's records of all targets.
    fn records(&mut self) -> impl Future<Output = Result<Vec<Record>>> + Send;

    /// Adds a figure to the trace, if it is known.
    fn note_figure(&mut self, _name: &'static str, _value: Option<f64>) {}

    /// Adds text to the trace.
    fn note(&mut self, _name: &'static str, _text: impl FnOnce() -> String) {}
}

/// A message whose kind the receiver has yet to find out.
pub trait Incoming {
    /// `None` if it is of another kind, or cannot be decoded.
    fn open<M: Message>(&self) -> Option<Envelope<M>>;
}
