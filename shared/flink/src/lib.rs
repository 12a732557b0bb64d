//! A client for unmodified Flink 1.20 and 2.x. Only `rescale.rs` sends anything but GET.

mod buffers;
mod checkpoints;
mod cluster;
mod counters;
mod failures;
mod gauges;
mod graph;
mod hazards;
mod http;
mod metrics;
mod nodes;
mod release;
mod replies;
mod rescale;
mod sources;
mod submission;
mod transit;
mod watch;
mod watermarks;

pub use cluster::Settings;
pub use http::{Client, Error};
pub use sources::{Position, ReaderReading, SourcePartition, SourceReading};
pub use watch::JobWatch;
