//! What each page of the console is given. A view is a pure function of what was read from the bus.

pub mod decision;
mod effect;
pub mod job;
pub mod nodes;
pub mod overview;
pub mod savings;
mod summary;
pub mod tiers;
