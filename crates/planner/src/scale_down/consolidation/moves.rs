//! How often consolidation has moved each workload lately.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Owner, Pod, PodRole, Time};

use crate::context::Context;

const DAY: Duration = Duration::from_hours(24);
/// How many of a workload's pods may be moved in a day, for each replica.
const MOVES_A_DAY: usize = 2;

#[derive(Default)]
pub(super) struct Moves(BTreeMap<Owner, Vec<Time>>);

impl Moves {
    pub fn expire(&mut self, now: Time) {
        self.0.retain(|_, times| {
            times.retain(|at| now < *at + DAY);
            !times.is_empty()
        });
    }

    pub fn note(&mut self, pods: &[&Pod], now: Time) {
        let work = pods.iter().filter(|it| it.policy.role == PodRole::Workload);
        for owner in work.filter_map(|pod| pod.policy.owner.clone()) {
            self.0.entry(owner).or_default().push(now);
        }
    }

    /// Where moves cost nothing, there is no cap on them.
    pub fn allow(&self, ctx: &Context<'_>, pods: &[&Pod]) -> bool {
        let mut owners = pods.iter().filter_map(|pod| pod.policy.owner.as_ref());
        ctx.options.consolidation_move_cost == 0.0
            || owners.all(|owner| {
                let replicas = ctx
                    .cluster
                    .controllers
                    .get(owner)
                    .and_then(|it| it.replicas);
                let most = MOVES_A_DAY * replicas.unwrap_or(1).max(1) as usize;
                self.0.get(owner).is_none_or(|times| times.len() < most)
            })
    }
}
