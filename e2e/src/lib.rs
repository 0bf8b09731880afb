//! Replays scenarios on real components.

pub mod stage;
