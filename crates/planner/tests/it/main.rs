//! The planner alone, on hand-built clusters. Whole stories are scenario files.

mod grow;
mod learning;
mod ledger;
mod shrink;
mod world;
mod zones;
