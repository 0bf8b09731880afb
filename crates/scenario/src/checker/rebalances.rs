//! No write of Plimsoll's sets off AZRebalance.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_fake_asg::{Chooser, Fact, LaunchCause};
use plimsoll_model::Time;

use super::{Context, Findings, Invariant, Promise};
use crate::history::Event;

/// A change that Plimsoll did not make shows in one of its reads within this time.
const SEEN_BY_NOW: Duration = Duration::from_mins(1);

/// The groups whose zones a write of Plimsoll's has left uneven.
#[derive(Default)]
pub(super) struct Rebalances(BTreeMap<String, Tipped>);

struct Tipped {
    at: Time,
    how: String,
    /// Once AWS has begun to rebalance: the fault that accounts for it, if one does.
    excuse: Option<Option<String>>,
}

impl Invariant for Rebalances {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        match event {
            Event::Cloud(Fact::Launched {
                group,
                cause: LaunchCause::Rebalance,
                ..
            }) => {
                if let Some(tipped) = self.0.get_mut(group) {
                    let at = tipped.at;
                    (tipped.excuse).get_or_insert_with(|| excuse(group, at, context));
                }
            }
            Event::Cloud(Fact::Launched {
                group,
                zone,
                weight,
                cause,
                ..
            }) => {
                let how = (*cause == LaunchCause::LaunchInstances)
                    .then(|| format!("it launched into {zone}"));
                self.shift(group, zone, i64::from(*weight), how, context);
            }
            Event::Cloud(Fact::Terminating {
                group,
                node,
                chosen_by,
                ..
            }) => {
                let Some(instance) = context.scene.instances.get(node) else {
                    return;
                };
                if *chosen_by == Chooser::Rebalance
                    && let Some(tipped) = self.0.get(group)
                {
                    blame(tipped, group, node, context, findings);
                }
                let how = matches!(chosen_by, Chooser::Client { decrement: true })
                    .then(|| format!("it terminated {node}"));
                let weight = -i64::from(instance.weight);
                self.shift(group, &instance.zone, weight, how, context);
            }
            _ => {}
        }
    }
}

impl Rebalances {
    /// `how` is the write of Plimsoll's that changes the zone, if one does.
    fn shift(
        &mut self,
        group: &str,
        zone: &str,
        by: i64,
        how: Option<String>,
        context: &Context<'_>,
    ) {
        if context.groups[group].zones.len() < 2 || how.is_none() && !self.0.contains_key(group) {
            return;
        }
        let zones = context.balanced_zones(group);
        let is_even = |by: i64| {
            let sizes = (zones.iter())
                .map(|(name, size)| i64::from(*size) + if *name == zone { by } else { 0 });
            let spread = sizes.clone().max().unwrap_or(0) - sizes.min().unwrap_or(0);
            spread <= i64::from(context.groups[group].heaviest)
        };
        // An instance that AWS is replacing counts here until it is ended.
        let is_moving = self.0.get(group).is_some_and(|it| it.excuse.is_some());
        if is_even(by) && (by < 0 || !is_moving) {
            self.0.remove(group);
        } else if let Some(how) = how.filter(|_| is_even(0) && !is_moving) {
            let (at, excuse) = (context.now, None);
            self.0.insert(group.into(), Tipped { at, how, excuse });
        }
    }
}

/// A fault that changed the zones unseen, or that stopped the writes that would have evened them.
fn excuse(group: &str, tipped: Time, context: &Context<'_>) -> Option<String> {
    let unseen = tipped - SEEN_BY_NOW - context.faults.read_lag;
    let changes_zones = ["noCapacity", "lateLaunch", "setDesired", "spotInterruption"]
        .into_iter()
        .chain(["scaleIn", "AZRebalance", "instanceRefresh", "managedUpdate"])
        .chain(["enterStandby", "exitStandby", "resume", "slowLaunches"]);
    let mut spells = context.faults.since(Some(group), unseen);
    let spell = spells
        .find(|it| changes_zones.clone().any(|name| name == it.name))
        .or(context.faults.slowing_calls(tipped));
    let stopped = (context.interrupted > tipped).then(|| "restart".into());
    spell.map(|it| it.name.clone()).or(stopped)
}

fn blame(tipped: &Tipped, group: &str, node: &str, context: &Context<'_>, findings: &mut Findings) {
    // Without its launch, this is a rebalance that was under way before the write.
    let Some(excuse) = &tipped.excuse else { return };
    findings.coverage.terminations += 1;
    match (context.work_on(node).next(), excuse) {
        (None, _) => {}
        (Some(_), Some(fault)) => findings.excuse_termination(fault),
        (Some(pod), None) => {
            let message = format!(
                "{}, which left the zones of {group} uneven, and AZRebalance terminated {node}, which was running {}",
                tipped.how, pod.key
            );
            findings.accuse(context.now, (Promise::NoBusyVictim, message));
        }
    }
}
