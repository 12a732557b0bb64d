//! Runs the services' own decisions, and their baselines, on recorded input and a virtual clock.

pub mod apache;
pub mod closed_loop;
mod input;
pub mod placement;
pub mod scaling;
pub mod skew;
mod table;
pub mod tiering;
