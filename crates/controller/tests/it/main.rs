//! The built binary, run as a user would run it.

#![cfg(all(feature = "fake", feature = "simulate"))]

mod browser;
mod compare;
mod live;
#[cfg(feature = "machines")]
mod machines;
mod process;
mod record;
mod released;
mod usage;
mod why;
