//! When nearly all nodes are unready, the likelier cause is that they cannot reach the control plane,
//! and that their pods still serve.

use std::time::Duration;

use plimsoll_model::{Time, keys};
use plimsoll_simulator::Simulation;

use super::View;
use crate::member::{self, Phase};

/// Such nodes get this many times their usual time to come back.
const PATIENCE: u32 = 6;
/// A node or two that get through for less than this change nothing.
const RELAPSE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Default)]
pub(super) struct CutOff {
    /// When the cluster last seemed so, if that still counts.
    seen: Option<Time>,
    /// Unready nodes have made the cluster unhealthy, and more than a few with pods remain.
    pub is_outage: bool,
}

impl CutOff {
    pub fn review(&mut self, view: View<'_, '_>, sim: &Simulation<'_>) {
        let (ctx, state) = (view.ctx, view.state);
        let busy = (state.nodes.iter())
            .filter(|it| it.phase == Phase::Unready && !member::is_empty(sim, it.id));
        // With so few, removing the empty ones lets the cluster grow again.
        let are_few = busy.count() as u32 <= ctx.settings.health.ok_unready_count;
        // Removals and new nodes make it healthy again without ending the outage.
        self.is_outage = !state.healthy || self.is_outage && !are_few;
        if state.healthy || are_few {
            return self.seen = None;
        }
        let control_plane = (ctx.cluster.nodes.values())
            .filter(|it| it.ready && it.labels.value(keys::CONTROL_PLANE).is_some());
        let workers = (state.counts.ready).saturating_sub(control_plane.count() as u32);
        self.seen = match state.counts.unready > 9 * workers {
            true => Some(ctx.now),
            false => self.seen.filter(|at| !ctx.has_come(*at + RELAPSE)),
        };
    }

    /// Whether an unready node stays that would otherwise go `usual` after `since`. Empty ones stay
    /// too, or their going would make the share of unready nodes seem smaller.
    pub fn keeps(self, view: View<'_, '_>, since: Time, usual: Duration) -> bool {
        self.seen.is_some() && !(view.ctx).has_come(since + usual.saturating_mul(PATIENCE))
    }
}
