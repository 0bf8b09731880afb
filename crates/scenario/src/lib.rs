//! The scenario file, the virtual-time rig and the promise checker.
//!
//! A rig plays a [`Scenario`] and writes what really happened into a [`History`]. [`judge`] then
//! holds Plimsoll's promises and the scenario's expectations against that.

mod alternative;
mod checker;
mod examples;
mod file;
mod history;
mod rig;
mod snapshot;

pub use self::{
    alternative::{Lever, worth_trying},
    checker::{Coverage, Failure, Promise, Verdict, judge},
    examples::{example, example_text, examples},
    file::{
        Availability, ClockOffset, Condition, ControllerStep, Count, DraDriver, Fault,
        GroupCondition, KubernetesSpec, LateBinding, LoadError, Manifest, NodeCondition, ObjectRef,
        PodCondition, Recorded, Rig, Scenario, Scoring, StaleWatch, Step, Totals, VERSION,
        WorkloadName, load, parse,
    },
    history::{Actor, History, Line},
    rig::{Figures, GroupSample, Measured, RigError, Run, Sample, measure, simulate},
    snapshot::{Recording, Snapshot},
};

#[cfg(test)]
mod tests;
