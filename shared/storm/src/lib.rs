//! A Storm cluster in Tidegate's terms, from the reports of its Nimbus and its workers.

mod blockers;
mod integration;
mod layout;
mod poller;
mod rates;
mod reading;
mod topology;

pub use integration::{Storm, StormCluster};
pub use reading::Reading;
pub use topology::Topology;
