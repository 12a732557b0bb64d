//! A client for unmodified Kafka brokers, and Kafka as one of Tidegate's engines.

mod broker;
mod client;
mod extents;
mod integration;
mod offsets;
mod poller;
mod record_time;
mod release;
mod survey;

pub use client::{Client, THROTTLE, Write};
pub use extents::Extent;
pub use integration::{Kafka, KafkaCluster, NAME};
pub use offsets::Offsets;
pub use record_time::RecordTime;
pub use survey::Survey;
