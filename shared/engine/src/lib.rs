//! What Tidegate needs of an engine. Each engine's crate implements [`Engine`] and [`Cluster`].

pub mod cadence;
mod cluster;
pub mod listing;
mod registry;

pub use async_trait::async_trait;
pub use cluster::{Cluster, Clusters, Inspection, RestartLimit, UNNAMED, Watcher, WriteError};
pub use registry::{Engine, Engines, Registry};
