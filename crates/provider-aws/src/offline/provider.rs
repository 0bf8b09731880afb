//! A dump behind the [`Provider`] trait.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use plimsoll_model::{
    Conventions, Group, GroupDetails, GroupId, Growth, InstanceId, ObjectKey, Problem, Removal,
    Resized, WriteError,
};
use plimsoll_provider::{Clock, ObserveError, Provider, Scope, async_trait};

use super::Dump;
use crate::{
    AwsProvider, Options, catalog::WindowsAddresses, details, lock, predict::Prediction,
    provider::vpc_cni_config_map, warning,
};

/// Shows the groups in a [`Dump`], and refuses every write.
#[derive(Debug)]
pub struct OfflineProvider {
    dump: Mutex<Dump>,
    options: Options,
    clock: Clock,
}

impl OfflineProvider {
    pub fn new(dump: Dump, options: Options, clock: Clock) -> Self {
        Self {
            dump: Mutex::new(dump),
            options,
            clock,
        }
    }
}

fn read_only() -> Result<Resized, WriteError> {
    Err(WriteError::Refused("the groups come from files".into()))
}

#[async_trait]
impl Provider for OfflineProvider {
    async fn observe(&self, _: Scope) -> Result<(), ObserveError> {
        Ok(())
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        lock(&self.dump).groups(&self.options, self.clock.now())
    }

    fn group_details(&self) -> BTreeMap<GroupId, GroupDetails> {
        let dump = lock(&self.dump);
        let catalog = dump.catalog();
        (dump.groups.values())
            .map(|asg| {
                (
                    GroupId::new(&asg.name),
                    details::of(asg, &catalog, Some(&Prediction::new(asg, &catalog))),
                )
            })
            .collect()
    }

    async fn grow(&self, _: &Growth) -> Result<Resized, WriteError> {
        read_only()
    }

    async fn remove(&self, _: &GroupId, _: &InstanceId, _: Removal) -> Result<Resized, WriteError> {
        read_only()
    }

    fn conventions(&self) -> Conventions {
        AwsProvider::CONVENTIONS
    }

    fn problems(&self) -> Vec<Problem> {
        let none = lock(&self.dump).groups.is_empty();
        let fix = "add the output of: aws autoscaling describe-auto-scaling-groups";
        none.then(|| warning("not-in-dump", "the files hold no Auto Scaling group", fix))
            .into_iter()
            .collect()
    }

    fn config_maps(&self) -> Vec<ObjectKey> {
        vec![vpc_cni_config_map()]
    }

    fn configure(&self, config_map: &ObjectKey, data: &BTreeMap<String, String>) {
        if *config_map == vpc_cni_config_map() {
            lock(&self.dump).windows_addresses = WindowsAddresses::from_config_map(data);
        }
    }
}
