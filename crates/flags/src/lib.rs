//! Cluster Autoscaler's command line: one table for parsing, help and docs.

mod config;

pub use config::*;
