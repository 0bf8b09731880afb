//! How much consolidation may do. This outlasts a restart. A replacement itself need not: the node
//! that it added turns up idle, and the next search finds the same option with it.

use std::time::Duration;

use plimsoll_model::{GroupId, Time};

use crate::{context::doubled, scale_down::View, stored::v1, writes::GroupWrites};

const HOUR: Duration = Duration::from_hours(1);
/// Nodes an hour, however few a share of the cluster comes to.
const SLOWEST_PACE: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_mins(30);
const LONGEST_PAUSE: Duration = Duration::from_hours(16);

#[derive(Default)]
pub(crate) struct ConsolidationLimits {
    /// When each node of the last hour began to drain.
    drains: Vec<Time>,
    /// How many replacements left pods pending, less those since that did not.
    misses: u32,
    paused_until: Option<Time>,
    /// The group of the last request, until that has arrived or failed.
    adding_to: Option<GroupId>,
}

impl ConsolidationLimits {
    /// How many nodes a new replacement may drain, if one may begin now.
    pub(super) fn allowance(&mut self, view: View<'_, '_>, writes: &GroupWrites) -> Option<usize> {
        let View { ctx, state, .. } = view;
        self.drains.retain(|at| !ctx.has_come(*at + HOUR));
        self.paused_until.take_if(|until| ctx.has_come(*until));
        self.adding_to.take_if(|group| {
            (state.index_of(group)).is_none_or(|index| {
                let group = &state.groups[index];
                // A node that has just come shows as idle only once it has been looked at.
                let mut nodes = group.members.iter().filter_map(|it| it.node);
                group.upcoming.is_empty()
                    && writes.is_settled(index)
                    && !nodes.any(|(id, _)| state.not_yet_usable.contains(&id))
            })
        });
        let hourly = match ctx.options.consolidation_pace {
            Some(share) => share.of(state.counts.registered()).max(SLOWEST_PACE),
            None => ctx.settings.shrink.consolidation.max_nodes_per_hour,
        };
        let allowance = (hourly as usize).saturating_sub(self.drains.len());
        (allowance > 0 && self.paused_until.is_none() && self.adding_to.is_none())
            .then_some(allowance)
    }

    pub fn requested(&mut self, group: &GroupId) {
        self.adding_to = Some(group.clone());
    }

    pub fn drained(&mut self, nodes: usize, now: Time) {
        self.drains.extend(std::iter::repeat_n(now, nodes));
    }

    pub fn completed(&mut self) {
        self.misses = self.misses.saturating_sub(1);
    }

    pub fn left_pods_pending(&mut self, now: Time) {
        self.paused_until = Some(now + doubled(FIRST_PAUSE, self.misses, LONGEST_PAUSE));
        self.misses = self.misses.saturating_add(1);
    }

    pub fn to_stored(&self) -> v1::Pace {
        v1::Pace {
            drains: self.drains.clone(),
            misses: self.misses,
            paused_until: self.paused_until,
            buying: self.adding_to.clone(),
        }
    }

    pub fn restore(&mut self, stored: v1::Pace) {
        *self = Self {
            drains: stored.drains,
            misses: stored.misses,
            paused_until: stored.paused_until,
            adding_to: stored.buying,
        };
    }
}
