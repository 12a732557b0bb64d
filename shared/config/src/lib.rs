//! Settings, from one TOML file, `TIDEGATE_*` variables and flags.

mod console;
mod endpoints;
mod energy;
mod freeze;
mod kafka;
mod layers;
mod nodes;
mod policy;
mod settings;
mod values;

pub use console::{Console, Notice, Webhook};
pub use endpoints::{Cluster, Endpoint, Nats};
pub use energy::{Curve, Energy, Host};
pub use freeze::Freeze;
pub use kafka::{Kafka, Label, RankingKind, Sasl};
pub use layers::{Override, Sources, load};
pub use nodes::{Pool, Storm};
pub use policy::{AllocatorKind, Bounds, DiscriminatorKind, Mode, PlacerKind, Policy, ScalerKind};
pub use settings::Config;
pub use values::{Secret, parse_rate, parse_size, parse_span};
