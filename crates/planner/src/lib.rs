//! Decide: grow, wait, give up, drain, remove.
//!
//! The planner is synchronous and reads no clock. It is given the cluster, the groups and the time,
//! and returns a [`Plan`]. Live runs, dry runs, explanations and simulations all use this one planner.

mod cleanup;
mod context;
mod grace;
mod inputs;
mod member;
mod memory;
mod plan;
mod planner;
mod report;
mod scale_down;
mod scale_up;
mod settings;
mod state;
mod stored;
mod templates;
mod writes;

pub use inputs::Inputs;
pub use plan::{
    Action, AskedOffer, Decision, FreshCheck, GrowCause, Notice, Outcome, Plan, Purchase, Question,
    RemovalCause, Termination, Utilization,
};
pub use planner::Planner;
pub use report::{
    BackoffReport, GroupReport, LearnedFact, NodeCounts, Report, Waiting, ZoneTemplate,
};
pub use settings::{
    BadSetting, BalanceSettings, ConsolidationSettings, DrainBands, GpuLimit, GrowSettings,
    Headroom, HealthSettings, Limits, Options, ProvisioningSettings, ReplacementSettings, Settings,
    ShrinkSettings, TaintSettings,
};
pub use stored::RestoreError;
