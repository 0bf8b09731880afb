//! Whether a pod that is preempting others would be better off with a new node.

use std::time::Duration;

use plimsoll_model::{Name, ObjectKey, Placement, Pod, Time};
use rustc_hash::FxHashMap;

use crate::context::Context;

/// Most victims stop within this, however long they may take.
const USUAL_STOP: Duration = Duration::from_secs(30);
/// About what a node takes to become usable.
const BOOT: Duration = Duration::from_mins(2);
/// A pod that has been nominated for this long is not getting the node, victims or none.
const LONGEST_NOMINATION: Duration = Duration::from_mins(5);

/// When each pod was first seen nominated.
#[derive(Default)]
pub(super) struct Preemptions(FxHashMap<ObjectKey, Time>);

/// For one decision.
pub(super) struct Review<'r> {
    ctx: &'r Context<'r>,
    at_once: bool,
    earlier: FxHashMap<ObjectKey, Time>,
    since: &'r mut FxHashMap<ObjectKey, Time>,
    /// By node, and gathered only if some pod is nominated.
    stopping: Option<FxHashMap<&'r Name, Vec<&'r Pod>>>,
}

impl Preemptions {
    pub fn review<'r>(&'r mut self, ctx: &'r Context<'r>, at_once: bool) -> Review<'r> {
        Review {
            ctx,
            at_once,
            earlier: std::mem::take(&mut self.0),
            since: &mut self.0,
            stopping: None,
        }
    }
}

impl Review<'_> {
    /// Whether a victim may well outlast a boot, or should have gone long ago.
    pub fn has_slow_victims(&mut self, pod: &Pod) -> bool {
        let (Placement::Nominated(node), ctx) = (&pod.placement, self.ctx) else {
            return false;
        };
        let since = self.earlier.get(&pod.key).copied().unwrap_or(ctx.now);
        self.since.insert(pod.key.clone(), since);
        let stopping = self.stopping.get_or_insert_with(|| {
            let mut stopping = FxHashMap::<_, Vec<_>>::default();
            for pod in &ctx.terminating {
                (pod.node().into_iter())
                    .for_each(|node| stopping.entry(node).or_default().push(*pod));
            }
            stopping
        });
        let mut deadlines = (stopping.get(node).into_iter().flatten())
            .filter(|victim| victim.spec.priority < pod.spec.priority)
            .filter_map(|victim| victim.deleted);
        deadlines
            .any(|deadline| deadline > since + USUAL_STOP + BOOT || ctx.has_come(deadline + BOOT))
            && (self.at_once || ctx.has_come(since + USUAL_STOP))
            || ctx.has_come(since + LONGEST_NOMINATION)
    }
}
