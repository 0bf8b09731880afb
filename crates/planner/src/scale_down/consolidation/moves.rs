//! What it costs to move pods, and how often each workload has been moved lately.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::{Owner, Pod, PodRole, Time};

use crate::{context::Context, scale_down::View};

const DAY: Duration = Duration::from_hours(24);
/// How many of a workload's pods may be moved in a day, for each replica.
const MOVES_A_DAY: usize = 2;

/// What moving pods costs, in millionths of a dollar for each hour that the saving should last.
#[derive(Clone, Copy, Default)]
pub(super) struct Charge {
    /// Giving up spare room saves only until the next scale-up, which the room would have put off.
    pub for_room: u64,
    /// A lower price for the same room is counted on for a day.
    pub for_price: u64,
}

#[derive(Default)]
pub(super) struct Moves {
    by_workload: BTreeMap<Owner, Vec<Time>>,
    /// Those of the last day, as far as searches have seen them.
    scale_ups: Vec<Time>,
}

impl Moves {
    pub fn charge(&self, ctx: &Context<'_>, moving: &[&Pod]) -> Charge {
        let since_last = (self.scale_ups.last()).map_or(DAY, |at| ctx.now.since(*at));
        let quiet = since_last.clamp(DAY / (self.scale_ups.len() as u32 + 1), DAY);
        let over = |time: Duration| {
            let dollars = ctx.options.consolidation_move_cost * moving.len() as f64;
            (dollars * 1e6 * 3600.0 / time.as_secs_f64()) as u64
        };
        Charge {
            for_room: over(quiet),
            for_price: over(DAY),
        }
    }

    pub fn review(&mut self, view: View<'_, '_>) {
        let now = view.ctx.now;
        let latest = (view.state.groups.iter().filter_map(|it| it.last_scale_up)).max();
        let new = latest.filter(|at| Some(at) > self.scale_ups.last());
        self.scale_ups.extend(new);
        self.scale_ups.retain(|at| now < *at + DAY);
        self.by_workload.retain(|_, times| {
            times.retain(|at| now < *at + DAY);
            !times.is_empty()
        });
    }

    pub fn note(&mut self, pods: &[&Pod], now: Time) {
        let work = pods.iter().filter(|it| it.policy.role == PodRole::Workload);
        for owner in work.filter_map(|pod| pod.policy.owner.clone()) {
            self.by_workload.entry(owner).or_default().push(now);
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
                self.by_workload
                    .get(owner)
                    .is_none_or(|times| times.len() < most)
            })
    }
}
