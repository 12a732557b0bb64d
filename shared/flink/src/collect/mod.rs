//! The collector's work on a Flink cluster.

mod backlog;
mod job_reader;
mod nodes;
mod poller;

pub use poller::Poller;
