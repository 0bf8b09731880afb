//! The provider against the fake account, in paused time.

mod conformance;
mod connection;
mod discovery;
mod faults;
mod offline;
mod prediction;
mod rig;
mod user_data;
mod withdrawal;
mod writes;
mod zones;
