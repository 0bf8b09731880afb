//! Cluster Autoscaler's command line: one table for parsing, help and docs.

mod config;
mod parse;
mod render;
mod table;
mod value;

pub use config::{
    Aws, Cloud, Config, Election, GrpcExpander, Http, Kube, Liveness, LogFormat, LogSeverity,
    Logging, Reporting,
};
pub use parse::{FlagError, overlay, pairs, parse, split};
pub use render::{help, markdown};
pub use table::{Flag, flags};

#[cfg(test)]
mod tests;
