//! The planner alone, on hand-built clusters. Whole stories are scenario files.

mod cannot_replace;
mod fleet;
mod grow;
mod layers;
mod learning;
mod ledger;
mod released;
mod removal;
mod shrink;
mod unregistered;
mod world;
mod zones;
