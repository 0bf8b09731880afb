//! Decide: grow, wait, give up, drain, remove.
//!
//! The planner is synchronous and reads no clock. It is given the cluster, the groups and the time,
//! and returns a [`Plan`]. Live runs, dry runs, explanations and simulations all use this one planner.

mod account;
mod basket;
mod census;
mod forecast;
mod grow;
mod ledger;
mod limits;
mod pending;
mod plan;
mod planner;
mod reclaim;
mod report;
mod round;
mod settings;
mod shrink;
mod stored;
mod strangers;
mod taints;

pub use plan::*;
pub use planner::Planner;
pub use report::*;
pub use settings::*;
pub use shrink::settings::*;
pub use stored::RestoreError;
