//! Spark Streaming as one of Tidegate's engines. It is reached through its plugin on the bus.

mod app;
mod integration;
mod poller;
mod rates;

pub use integration::Spark;
