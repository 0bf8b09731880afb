//! Replays scenarios on real components.

fn main() {}
