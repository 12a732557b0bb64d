//! The sentences in which the command line, the console and the logs put each message to someone on call.

mod action;
mod advice;
mod blocked;
mod change;
mod diagnosis;
mod lag;
mod placement;
mod problem;
mod recipe;
mod skew;
mod storm;
mod text;
mod tiering;

pub use action::gist;
pub use change::standing;
pub use diagnosis::{cure_for_queued_barriers, label, setting_against};
pub use recipe::Recipe;
pub use skew::method_name;
pub use text::Wording;
