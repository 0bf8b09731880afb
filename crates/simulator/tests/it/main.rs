//! The filters are also checked against the real scheduler, by `cargo xtask difftest`.

mod classes;
mod devices;
mod filters;
mod fixture;
mod incremental;
mod what_if;
