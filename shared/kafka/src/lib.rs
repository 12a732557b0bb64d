//! A client for unmodified Kafka brokers, and the rules that make a move between directories safe.

mod broker;
mod client;
mod extents;
mod offsets;
mod record_time;
mod release;
pub mod safety;
mod survey;

pub use client::{Client, THROTTLE, Write, WriteError};
pub use extents::Extent;
pub use offsets::Offsets;
pub use record_time::RecordTime;
pub use survey::Survey;
