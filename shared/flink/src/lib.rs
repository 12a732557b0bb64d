//! A client for unmodified Flink 1.20 and 2.x. Only `rescale.rs` sends anything but GET.

mod blockers;
mod body;
mod buffers;
mod checkpoints;
mod cluster;
mod collect;
mod connections;
mod counters;
mod error;
mod failures;
mod gauges;
mod graph;
mod http;
mod integration;
mod metrics;
mod nodes;
mod reading;
mod release;
mod replies;
mod rescale;
mod restart_strategy;
mod sources;
mod submission;
mod tls;
mod transit;
mod watch;
mod watermarks;

pub use cluster::Settings;
pub use error::Error;
pub use http::Client;
pub use integration::Flink;
pub use sources::{Position, ReaderReading, SourcePartition, SourceReading};
pub use watch::{JobWatch, SLOW_REPLY};
