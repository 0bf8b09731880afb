//! The built binary, run as a user would run it.

#![cfg(all(feature = "fake", feature = "simulate"))]

mod live;
#[cfg(feature = "machines")]
mod machines;
mod process;
mod usage;
mod why;
