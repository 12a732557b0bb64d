#[cfg(feature = "full")]
mod faults;
mod running;
