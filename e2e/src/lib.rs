//! Replays scenarios on real components.
//!
//! [`suite`] chooses the scenarios and reports on them, [`rig`] sets a [`stage`] for each, and
//! the replay plays it there. [`difftest`] compares the simulator with the real scheduler.

pub mod bench;
pub mod contract;
pub mod difftest;
pub mod faults;
mod interruption_queue;
pub mod plugin;
pub mod replay;
pub mod rig;
pub mod stage;
pub mod suite;
