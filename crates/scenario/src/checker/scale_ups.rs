//! Each purchase has a cause, is not made twice, and is of a size that its cause explains.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use plimsoll_fake_asg::Fact;
use plimsoll_model::{Pod, Time, keys};
use plimsoll_simulator::{ClassId, NodeId};

use super::{
    Context, Findings, Invariant, Promise, Violation,
    context::RETRIES,
    demand::{Arriving, Demand, arriving, wanted_spares},
    fit::{Estimate, FitSimulation, least_of},
    groups::Hope,
};
use crate::history::{Event, InstanceState, TemplateNode};

/// Purchases this close together may be parts of one decision.
const ONE_DECISION: Duration = Duration::from_secs(3);

/// Nodes beyond a packing that the scheduler's spreading, or a trial, may account for.
const A_FEW: u32 = 3;

/// The most nodes that one move of consolidation adds, and the most that it replaces.
const MOVE: (u32, usize) = (3, 5);

/// Faults that give no reason to doubt a purchase that AWS has accepted.
const HARMLESS: [&str; 3] = ["laggingReads", "slowLaunches", "slowTermination"];

#[derive(Default)]
pub(super) struct ScaleUps {
    /// For each group, when its last decision was made and how many nodes that bought.
    decisions: BTreeMap<String, (Time, u32)>,
    /// The last purchase that only consolidation explains.
    consolidated: Option<(String, Time)>,
}

struct Purchase<'p> {
    group: &'p str,
    nodes: u32,
    /// With what the same decision has already bought from the group.
    in_decision: u32,
}

type Class<'p> = (ClassId, &'p Pod, u32);

impl Invariant for ScaleUps {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        let (Some((group, units)), Event::Cloud(Fact::DesiredWritten { from, to, .. })) =
            (context.purchase(event), event)
        else {
            return;
        };
        findings.coverage.purchases += 1;
        let nodes = units.div_ceil(context.groups[group].heaviest.max(1));
        let decision = self.decisions.entry(group.into()).or_default();
        if context.since(decision.0) >= ONE_DECISION || context.is_gap_in_doubt(group) {
            *decision = (context.now, 0);
        }
        decision.1 += nodes;
        let purchase = Purchase {
            group,
            nodes,
            in_decision: decision.1,
        };
        let mut supply = arriving(context);
        let Some((promise, why)) = purchase.fault(context.delay(), &supply, context) else {
            return;
        };
        if self.consolidates(&purchase, &supply, context) {
            return;
        }
        let delayed = context.longer_delay();
        let mut excuse = delayed.map(|(fault, _)| fault);
        supply.retain(|it| {
            let doubt = delayed.map(|(fault, _)| fault).or(doubt(it, context));
            excuse = excuse.or(doubt);
            doubt.is_none()
        });
        let is_accounted_for = |_: &&str| {
            purchase.fault(context.slack(), &supply, context).is_none()
                || self.consolidates(&purchase, &supply, context)
        };
        match excuse.filter(is_accounted_for) {
            Some(fault) => findings.excuse_purchase(fault),
            None => {
                let message = format!("it grew {group} from {from} to {to} {why}");
                findings.accuse(context.now, (promise, message));
            }
        }
    }
}

/// A fault that gives Plimsoll reason not to count on these nodes.
fn doubt<'c>(arriving: &Arriving<'c>, context: &'c Context<'_>) -> Option<&'c str> {
    let group = arriving.group;
    let lately = arriving.bought.0 - RETRIES - context.faults.read_lag;
    let spell = context
        .faults
        .since(Some(group), lately)
        .find(|it| !HARMLESS.contains(&&*it.name) && (it.name != "omitGroup" || it.strikes > 1));
    // A group is in doubt while the last instance that has had its time has come to nothing.
    let deadline = context.groups[group].provision_time;
    let deadline = deadline.min(context.groups[group].startup_time);
    let last_tried = (context.scene.instances.iter())
        .filter(|(_, it)| it.group == group)
        .filter(|(_, it)| context.since(it.launched) + context.delay() >= deadline)
        .max_by_key(|(node, it)| (it.launched, !context.life(node).worked))
        .filter(|(node, it)| it.launched > context.origin && !context.life(node).worked);
    let is_down = |node: &&str| context.life(node).hurt.is_some();
    let failed = (context.unusable(group).find(is_down))
        .or(last_tried.map(|(node, _)| &**node))
        .or_else(|| failed_in_a_zone(group, context));
    let of_node = |node| match context.life(node) {
        life if life.hurt.is_some() => life.hurt.map(|(fault, _)| fault),
        life if life.registered.is_none() => Some("neverRegister"),
        life => (!life.unwanted).then_some("unusedNode"),
    };
    spell.map(|it| &*it.name).or(failed.and_then(of_node))
}

/// In a group of several zones, an instance that never became Ready, as the last two in its zone
/// that have had their time did not. The cloud goes on launching there.
fn failed_in_a_zone<'c>(group: &str, context: &'c Context<'_>) -> Option<&'c str> {
    let declared = &context.groups[group];
    let deadline = declared.provision_time.min(declared.startup_time);
    let mut by_zone = BTreeMap::<&str, Vec<(Time, &str)>>::new();
    for (node, it) in &context.scene.instances {
        let has_had_its_time = context.since(it.launched) + context.delay() >= deadline;
        if it.group == group && (has_had_its_time || context.life(node).first_ready.is_some()) {
            by_zone
                .entry(&it.zone)
                .or_default()
                .push((it.launched, node));
        }
    }
    let has_failed = |(at, node): &(Time, &str)| {
        *at > context.origin && context.life(node).first_ready.is_none()
    };
    let mut failed = by_zone.into_values().filter_map(|mut tried| {
        tried.sort();
        let last = tried.last_chunk::<2>()?;
        last.iter().all(has_failed).then_some(last[1].1)
    });
    failed.next().filter(|_| declared.zones.len() > 1)
}

impl ScaleUps {
    /// Whether the purchase can be one move of consolidation: a few nodes, for less than those
    /// that they could replace, while no earlier move is still waiting for its own.
    fn consolidates(
        &mut self,
        purchase: &Purchase<'_>,
        supply: &[Arriving<'_>],
        context: &Context<'_>,
    ) -> bool {
        let settings = &context.config.planner.shrink.consolidation;
        let is_awaited = |(group, at): &(String, Time)| {
            context.since(*at) >= ONE_DECISION
                && (supply.iter()).any(|it| it.group == group && it.bought.0 <= *at)
        };
        if !settings.enabled
            || purchase.nodes > MOVE.0
            || self.consolidated.as_ref().is_some_and(is_awaited)
        {
            return false;
        }
        let price = |(name, instance): (&String, &InstanceState)| {
            let node = context.node(name)?;
            let age = context.since(node.created) + context.slack() + context.faults.clock_error;
            if instance.group == purchase.group || age < settings.min_node_age {
                return None;
            }
            let facts = (node.labels.value(keys::INSTANCE_TYPE))
                .and_then(|name| context.groups.account().instance_types.get(name.as_str()))
                .filter(|_| !context.groups[&instance.group].has_own_price);
            Some(facts.map_or(f64::INFINITY, |it| it.hourly_price))
        };
        let mut old: Vec<f64> = context.scene.instances.iter().filter_map(price).collect();
        old.sort_by(|a, b| b.total_cmp(a));
        let declared = &context.groups[purchase.group];
        let prices = declared.all_nodes.iter().map(|it| it.hourly_price);
        let new = (prices.filter(|_| !declared.has_own_price)).reduce(f64::min);
        let saves = new.unwrap_or(0.0) * f64::from(purchase.nodes) < old.iter().take(MOVE.1).sum();
        if saves {
            self.consolidated = Some((purchase.group.into(), context.now));
        }
        saves
    }
}

impl Purchase<'_> {
    /// What is wrong with it, if Plimsoll trails the truth by at most `delay`.
    fn fault(
        &self,
        delay: Duration,
        supply: &[Arriving<'_>],
        context: &Context<'_>,
    ) -> Option<Violation> {
        let (declared, ledger) = (&context.groups[self.group], context.ledger(self.group));
        let demand = Demand::new(context, delay);
        let own = supply.iter().find(|it| it.group == self.group);
        let others = demand.other_causes(self.group, own.map_or(0, |it| it.nodes), context);
        let for_pods = self.nodes.checked_sub(others).filter(|nodes| *nodes > 0)?;
        if demand.pods().next().is_none() {
            return Some((Promise::BuysWhatHelps, "with no pod pending".into()));
        }
        if (demand.pods()).all(|pod| declared.hope_for(pod, ledger) == Hope::None) {
            let why = "though its zones and instance types rule out every pending pod";
            return Some((Promise::BuysWhatHelps, why.into()));
        }
        let size = self.in_decision.saturating_sub(others);
        if supply.is_empty() && size <= A_FEW {
            return None;
        }
        let mut simulation = FitSimulation::knowing(context, &demand.extra);
        let mut classes = simulation.classes(demand.pods());
        classes.sort_by_key(|(_, pod, _)| {
            let spec = &pod.spec;
            Reverse((spec.priority, spec.requests.cpu(), spec.requests.memory()))
        });
        let start = simulation.0.checkpoint();
        if self.is_repeated(for_pods, &classes, supply, &mut simulation, context) {
            let coming: u32 = supply.iter().map(|it| it.nodes).sum();
            let why = format!("while the {coming} nodes on their way would hold every pending pod");
            return Some((Promise::BuysOnce, why));
        }
        simulation.0.rollback(start);
        let need = self.far_smaller_need(size, &classes, &mut simulation, context)?;
        let why =
            format!("and that is far too much: {need} of its nodes would hold every pending pod");
        Some((Promise::BuysWhatHelps, why))
    }

    /// Whether what was already on its way would have held every pod that it can be for.
    fn is_repeated(
        &self,
        nodes: u32,
        classes: &[Class<'_>],
        supply: &[Arriving<'_>],
        simulation: &mut FitSimulation<'_>,
        context: &Context<'_>,
    ) -> bool {
        let mut coming: Vec<(NodeId, usize)> = Vec::new();
        let mut kinds: Vec<(&str, Vec<TemplateNode>)> = Vec::new();
        // Packing is a matter of opinion within one decision, and where sizes are not known.
        // A node for each pod is not.
        let mut node_each = false;
        let mut decided = Time::default();
        for it in supply {
            let (declared, ledger) = (&context.groups[it.group], context.ledger(it.group));
            let known = (declared.all_nodes.iter()).map(|real| declared.knowable(real, ledger));
            let known: Vec<_> = known.collect();
            let Some(least) = least_of(&known) else {
                continue;
            };
            let add = |_| (simulation.add(&least, Estimate::Careful), kinds.len());
            // The purchase's own group has had its spare nodes allowed for already.
            let spares = match it.group == self.group {
                true => 0,
                false => wanted_spares(it.group, context),
            };
            coming.extend((spares..it.nodes).map(add));
            kinds.push((it.group, [known, declared.all_nodes.clone()].concat()));
            node_each |= !declared.has_stock_size() || ledger.launch_failed >= Some(it.bought.0);
            decided = decided.max(it.bought.1);
        }
        // Where AWS picks the zone, a pod that needs a certain one costs a node in each.
        let own = context.next_nodes(self.group);
        let is_zonal = (classes.iter()).any(|(class, ..)| simulation.fits_only_some(*class, own));
        let zones = context.groups[self.group].zones.len().max(1) as u32;
        let useful = if is_zonal {
            nodes.div_ceil(zones)
        } else {
            nodes
        };
        // Pods that differ, or that came later, can be packed in ways that take a few more nodes.
        let is_mixed = classes.len() > 1 || context.pending().any(|pod| pod.created > decided);
        node_each |= context.since(decided) < ONE_DECISION
            || is_mixed && useful <= (coming.len() as u32 / 2).max(A_FEW - 1);

        let hope = |group, pod| context.groups[group].hope_for(pod, context.ledger(group));
        let (causes, others): (Vec<&Class<'_>>, Vec<_>) =
            (classes.iter()).partition(|(_, pod, _)| match hope(self.group, pod) {
                Hope::None => false,
                Hope::Trial => nodes == 1,
                Hope::Predicted => true,
            });
        // Pods that this purchase cannot be for have the first claim on what is coming.
        for (index, (class, pod, count)) in others.iter().chain(&causes).enumerate() {
            let is_cause = index >= others.len();
            let mut takes = |(_, nodes): &(&str, Vec<TemplateNode>)| {
                !depends_on_zones(pod)
                    && (nodes.iter()).all(|it| simulation.would_fit(*class, it, Estimate::Careful))
            };
            let sure: Vec<bool> = kinds.iter().map(&mut takes).collect();
            let mut left = *count;
            coming.retain(|(node, kind)| {
                if !sure[*kind] {
                    return is_cause || hope(kinds[*kind].0, pod) != Hope::Predicted;
                }
                let most = if node_each { left.min(1) } else { left };
                let placed = simulation.0.fill(*class, *node, most);
                left -= placed;
                placed == 0 || !node_each
            });
            if left > 0 && is_cause {
                return false;
            }
        }
        !causes.is_empty()
    }

    /// How many of the group's nodes would hold every pod, if that is far fewer than `size`.
    fn far_smaller_need(
        &self,
        size: u32,
        classes: &[Class<'_>],
        simulation: &mut FitSimulation<'_>,
        context: &Context<'_>,
    ) -> Option<u32> {
        let (declared, ledger) = (&context.groups[self.group], context.ledger(self.group));
        let least = least_of(&declared.all_nodes).filter(|_| size > A_FEW)?;
        // A node can be several times as roomy as anything shows, as with prefix delegation.
        let factor = match declared.has_stock_size() || declared.has_tagged_size() {
            true => 2,
            false => 8,
        };
        let zones = declared.zones.len().max(1) as u32;
        let (mut packed, mut apart, mut misses) = (Vec::new(), 0, 0);
        for (class, pod, count) in classes {
            if declared.hope_for(pod, ledger) == Hope::None {
                continue;
            }
            let mut left = *count;
            if pod.spec.spread.is_empty()
                && !depends_on_zones(pod)
                && (declared.all_nodes.iter())
                    .all(|it| simulation.would_fit(*class, it, Estimate::Careful))
            {
                for index in 0..size as usize {
                    if left == 0 {
                        break;
                    }
                    if index == packed.len() {
                        packed.push(simulation.add(&least, Estimate::Careful));
                    }
                    left -= simulation.0.fill(*class, packed[index], left);
                }
            }
            apart += left;
            if left > 0 && zones > 1 {
                misses = context.config.planner.grow.max_zone_misses;
            }
        }
        if failed_in_a_zone(self.group, context).is_some() {
            misses = context.config.planner.grow.max_zone_misses;
        }
        let packed = packed.len() as u32;
        let most = (packed * factor + apart * zones + A_FEW).saturating_add(misses);
        (size > most).then_some(packed + apart)
    }
}

/// Where such a pod fits turns on the zones that nodes land in, which nobody knows beforehand.
fn depends_on_zones(pod: &Pod) -> bool {
    let spec = &pod.spec;
    let mut topologies = spec
        .anti_affinity
        .iter()
        .map(|term| &term.topology_key)
        .chain(spec.spread.iter().map(|it| &it.topology_key));
    !spec.affinity.is_empty() || topologies.any(|key| *key != keys::HOSTNAME)
}
