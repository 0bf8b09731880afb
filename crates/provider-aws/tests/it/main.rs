//! The provider against the fake account, in paused time.

mod activities;
mod bootstrap;
mod conformance;
mod connection;
mod discovery;
mod faults;
mod notices;
mod offline;
mod omitted;
mod prediction;
mod price_protection;
mod prices;
mod published_nodes;
mod rig;
mod scripted;
mod user_data;
mod withdrawal;
mod writes;
mod zones;
