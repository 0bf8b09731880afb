//! What the nodes cost and which are to be replaced, as of the last scan, for the gauges and the
//! status page.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use plimsoll_inspect::{Costs, Replacement};
use plimsoll_model::{KeepReason, Name};
use plimsoll_planner::{Inputs, Report};

#[derive(Clone, Default)]
pub struct LatestFleet(Arc<Mutex<Option<Arc<Fleet>>>>);

pub struct Fleet {
    pub costs: Costs,
    pub replacements: Vec<Replacement>,
    kept: Arc<BTreeMap<Name, KeepReason>>,
    instances: Vec<usize>,
}

impl LatestFleet {
    /// It takes a pass over every pod, so it waits for a new scan or for a group to change in size.
    pub(super) fn update(&self, inputs: Inputs<'_>, report: &Report) {
        let instances: Vec<_> = inputs.groups.iter().map(|it| it.instances.len()).collect();
        let is_current =
            |it: Arc<Fleet>| Arc::ptr_eq(&it.kept, &report.kept) && it.instances == instances;
        if self.get().is_some_and(is_current) {
            return;
        }
        let fleet = Fleet {
            costs: Costs::of(inputs, report),
            replacements: Replacement::all(inputs, report),
            kept: report.kept.clone(),
            instances,
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(fleet));
    }

    pub fn get(&self) -> Option<Arc<Fleet>> {
        (self.0.lock().unwrap_or_else(PoisonError::into_inner)).clone()
    }
}
