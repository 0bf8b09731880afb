//! `cost`: what the groups cost now, and what that is spent on.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
};

use plimsoll_model::{
    Cluster, GroupId, Instance, InstanceState, KeepReason, Name, Node, Pod, PodRole, Resources,
    Time, keys,
};
use plimsoll_planner::{Inputs, Report};
use serde::Serialize;

use crate::{
    keeper,
    text::{counted, dollars, few, field, table},
    workload::Workload,
};

const HOURS_IN_MONTH: f64 = 730.0;

/// Amounts are US dollars an hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Costs {
    pub at: Time,
    /// The groups' instances, whether or not they have joined the cluster.
    pub nodes: usize,
    pub hourly_cost: f64,
    /// Each node's price, times the share of its most requested resource that no pod requests.
    pub unrequested: f64,
    /// The most expensive first.
    pub groups: Vec<GroupCost>,
    /// Largest saving first. Every node is in one.
    pub reasons: Vec<Spending>,
    /// Those of `nodes` that count for nothing, as their price is not known.
    pub unpriced_nodes: usize,
    /// Nodes of no managed group, which are in no other figure.
    pub unmanaged_nodes: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupCost {
    pub group: GroupId,
    pub nodes: usize,
    pub unpriced_nodes: usize,
    pub hourly_cost: f64,
    pub unrequested: f64,
}

/// The nodes that one thing keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// A stable name, such as `local-storage`.
    pub reason: &'static str,
    /// Completes "these nodes are ...".
    pub summary: String,
    /// An instance's id stands for a Node that it does not have.
    pub nodes: Vec<String>,
    pub hourly_cost: f64,
    /// What the fix would save if the pods that move paid their share of other nodes.
    pub saving: f64,
    /// The most expensive first. A busy node counts for the workload that requests most of it.
    pub workloads: Vec<WorkloadCost>,
    pub fix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkloadCost {
    /// Such as `Deployment shop/web`.
    pub workload: String,
    pub nodes: usize,
    pub hourly_cost: f64,
}

/// A node and the pods on it.
struct Occupied<'a> {
    node: &'a Node,
    pods: Vec<&'a Pod>,
}

impl<'a> Occupied<'a> {
    /// The largest share that these pods request of any accelerator or, if it has none, of CPU or memory.
    fn share(&self, counts: impl Fn(&Pod) -> bool) -> f64 {
        let mut requested = Resources::default();
        (self.pods.iter().filter(|pod| counts(pod)))
            .for_each(|pod| requested.add(&pod.spec.requests));
        self.share_of(&requested)
    }

    fn share_of(&self, requested: &Resources) -> f64 {
        let most = |measures: fn(&str) -> bool| {
            let offered = self
                .node
                .allocatable
                .iter()
                .filter(|(name, _)| measures(name));
            offered
                .map(|(name, all)| requested.get(name).share_of(all))
                .reduce(f64::max)
        };
        let share =
            most(keys::is_accelerator).or_else(|| most(|it| it == keys::CPU || it == keys::MEMORY));
        share.unwrap_or(0.0).clamp(0.0, 1.0)
    }

    fn largest_workload(&self) -> Option<Workload<'a>> {
        let mut requests = BTreeMap::<_, Resources>::new();
        for pod in self.pods.iter().filter(|pod| moves(pod)) {
            requests
                .entry(Workload::of(pod))
                .or_default()
                .add(&pod.spec.requests);
        }
        let shares = requests
            .iter()
            .map(|(workload, all)| (*workload, self.share_of(all)));
        shares
            .min_by(|a, b| b.1.total_cmp(&a.1))
            .map(|(workload, _)| workload)
    }
}

fn moves(pod: &Pod) -> bool {
    pod.policy.role == PodRole::Workload
}

fn occupied(cluster: &Cluster) -> HashMap<&Name, Occupied<'_>> {
    let empty = |node| Occupied {
        node,
        pods: Vec::new(),
    };
    let mut nodes: HashMap<_, _> = cluster
        .nodes
        .iter()
        .map(|(name, node)| (name, empty(node)))
        .collect();
    for pod in cluster.pods.values() {
        if let Some(node) = pod.node().and_then(|name| nodes.get_mut(name)) {
            node.pods.push(pod);
        }
    }
    nodes
}

/// Spending as it is summed, with each workload's nodes and their price.
#[derive(Default)]
struct Tally<'a> {
    spending: Spending,
    workloads: BTreeMap<Workload<'a>, (usize, f64)>,
}

impl Costs {
    /// `report` is of the decision that had these inputs.
    pub fn of(inputs: Inputs<'_>, report: &Report) -> Self {
        let (cluster, occupied) = (inputs.cluster, occupied(inputs.cluster));
        let mut by_id: HashMap<_, _> = (cluster.nodes.iter())
            .filter_map(|(name, node)| Some((node.provider_id.as_ref()?, &occupied[name])))
            .collect();
        let (mut costs, mut tallies) = (Self::default(), BTreeMap::<_, Tally<'_>>::new());
        (costs.at, costs.unmanaged_nodes) = (report.at, cluster.nodes.len());
        let mut seen = HashSet::new();
        for group in inputs.groups {
            let mut sum = GroupCost {
                group: group.id.clone(),
                nodes: 0,
                unpriced_nodes: 0,
                hourly_cost: 0.0,
                unrequested: 0.0,
            };
            // A plugin may list one instance in two groups.
            let is_new = |it: &&Instance| it.provider_id.clone().is_none_or(|id| seen.insert(id));
            for instance in group.instances.iter().filter(is_new) {
                let host = instance
                    .provider_id
                    .as_ref()
                    .and_then(|id| by_id.remove(id));
                costs.unmanaged_nodes -= usize::from(host.is_some());
                // A warm pool's instances are nearly always stopped.
                if instance.state == InstanceState::Warm {
                    continue;
                }
                let labelled = host.and_then(|it| it.node.labels.value(keys::INSTANCE_TYPE));
                let machine_type = instance.machine_type.as_ref().or(labelled);
                let price = group.price_of(machine_type, inputs.group_details.get(&group.id));
                sum.nodes += 1;
                sum.unpriced_nodes += usize::from(price.is_none());
                let price = price.unwrap_or_default().dollars();
                sum.hourly_cost += price;
                sum.unrequested += price * (1.0 - host.map_or(0.0, |it| it.share(|_| true)));
                let reason = host.map(|it| {
                    report
                        .kept
                        .get(&it.node.name)
                        .unwrap_or(&KeepReason::NotExamined)
                });
                let (code, summary) = match reason {
                    Some(reason) => (keeper::code(reason), keeper::of(reason)),
                    None => without_node(instance),
                };
                let tally = tallies.entry((code, summary)).or_default();
                tally.add(cluster, instance, host.zip(reason), price);
            }
            (sum.hourly_cost, sum.unrequested) =
                (rounded(sum.hourly_cost), rounded(sum.unrequested));
            costs.groups.push(sum);
        }
        costs
            .groups
            .sort_by(|a, b| b.hourly_cost.total_cmp(&a.hourly_cost));
        for group in &costs.groups {
            costs.nodes += group.nodes;
            costs.unpriced_nodes += group.unpriced_nodes;
            costs.hourly_cost = rounded(costs.hourly_cost + group.hourly_cost);
            costs.unrequested = rounded(costs.unrequested + group.unrequested);
        }
        costs.reasons = tallies
            .into_iter()
            .map(|(name, tally)| tally.finish(name))
            .collect();
        (costs.reasons).sort_by(|a, b| {
            (b.saving.total_cmp(&a.saving)).then(b.hourly_cost.total_cmp(&a.hourly_cost))
        });
        costs
    }

    /// The totals as a sentence.
    pub(crate) fn headline(&self) -> String {
        let priced = self.nodes - self.unpriced_nodes;
        match (self.nodes, priced) {
            (0, _) => "The managed groups have no nodes.".into(),
            (nodes, 0) => format!(
                "The managed groups have {}, and no price is known.",
                counted(nodes, "node")
            ),
            _ => format!(
                "{} cost{} {} an hour, or ${:.0} a month. {} an hour ({}) is unrequested.",
                counted(priced, "node"),
                if priced == 1 { "s" } else { "" },
                dollars(self.hourly_cost),
                self.hourly_cost * HOURS_IN_MONTH,
                dollars(self.unrequested),
                percent(self.unrequested, self.hourly_cost),
            ),
        }
    }
}

fn without_node(instance: &Instance) -> (&'static str, String) {
    let reason = match instance.state {
        InstanceState::Leaving => KeepReason::Removing {
            step: plimsoll_model::RemovalStep::Terminating,
        },
        InstanceState::Held | InstanceState::Parked => KeepReason::SetAside,
        _ => {
            return (
                "unregistered",
                "launched, and not yet in the cluster".into(),
            );
        }
    };
    (keeper::code(&reason), keeper::of(&reason))
}

impl<'a> Tally<'a> {
    fn add(
        &mut self,
        cluster: &'a Cluster,
        instance: &Instance,
        kept: Option<(&Occupied<'a>, &KeepReason)>,
        price: f64,
    ) {
        let spending = &mut self.spending;
        spending.hourly_cost += price;
        let Some((host, reason)) = kept else {
            return spending.nodes.push(instance.id.to_string());
        };
        spending.nodes.push(host.node.name.to_string());
        spending.fix = spending.fix.take().or_else(|| reason.fix());
        let is_busy = matches!(reason, KeepReason::Busy { .. });
        let is_replaced = matches!(reason, KeepReason::DueForReplacement { .. });
        // What a busy node leaves unrequested is mostly room that no pod fits.
        if spending.fix.is_some() && !is_busy && !is_replaced {
            spending.saving += price * (1.0 - host.share(moves));
        }
        let named = keeper::pod(reason).and_then(|key| cluster.pods.get(key));
        let workload = (named.map(|pod| Workload::of(pod)))
            .or_else(|| is_busy.then(|| host.largest_workload())?);
        if let Some(workload) = workload {
            let (nodes, cost) = self.workloads.entry(workload).or_default();
            (*nodes, *cost) = (*nodes + 1, *cost + price);
        }
    }

    fn finish(mut self, (reason, summary): (&'static str, String)) -> Spending {
        let cost = |(workload, (nodes, cost)): (Workload<'_>, _)| WorkloadCost {
            workload: workload.to_string(),
            nodes,
            hourly_cost: rounded(cost),
        };
        let mut workloads: Vec<_> = self.workloads.into_iter().map(cost).collect();
        workloads.sort_by(|a, b| b.hourly_cost.total_cmp(&a.hourly_cost));
        self.spending.nodes.sort();
        Spending {
            reason,
            summary,
            hourly_cost: rounded(self.spending.hourly_cost),
            saving: rounded(self.spending.saving),
            workloads,
            ..self.spending
        }
    }
}

/// To the millionth that prices come in, so that sums print without noise.
pub(crate) fn rounded(amount: f64) -> f64 {
    (amount * 1e6).round() / 1e6
}

pub(crate) fn percent(part: f64, whole: f64) -> String {
    format!(
        "{:.0}%",
        if whole > 0.0 {
            part / whole * 100.0
        } else {
            0.0
        }
    )
}

impl fmt::Display for WorkloadCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({}, {})",
            self.workload,
            counted(self.nodes, "node"),
            dollars(self.hourly_cost)
        )
    }
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WORKLOADS_SHOWN: usize = 5;
        say!(f, "{}", self.headline())?;
        let head = ["GROUP", "NODES", "AN HOUR", "UNREQUESTED", "SHARE"].map(String::from);
        let rows = self.groups.iter().filter(|it| it.nodes > 0).map(|it| {
            let known = |text: String| {
                if it.unpriced_nodes < it.nodes {
                    text
                } else {
                    "?".into()
                }
            };
            [
                it.group.to_string(),
                it.nodes.to_string(),
                known(dollars(it.hourly_cost)),
                known(dollars(it.unrequested)),
                known(percent(it.unrequested, it.hourly_cost)),
            ]
        });
        if self.nodes > 0 {
            writeln!(f)?;
            table(f, 0, &[head].into_iter().chain(rows).collect::<Vec<_>>())?;
        }
        for spending in &self.reasons {
            let (nodes, price) = (spending.nodes.len(), dollars(spending.hourly_cost));
            let price = (spending.hourly_cost > 0.0).then(|| format!(", {price} an hour,"));
            let verb = if nodes == 1 { "is" } else { "are" };
            say!(
                f,
                "\n{}{} {verb} {}.",
                counted(nodes, "node"),
                price.unwrap_or_default(),
                spending.summary
            )?;
            field(f, "nodes", Some(few(&spending.nodes)))?;
            for workload in spending.workloads.iter().take(WORKLOADS_SHOWN) {
                field(f, "for", Some(workload))?;
            }
            let more = spending.workloads.len().saturating_sub(WORKLOADS_SHOWN);
            field(
                f,
                "for",
                (more > 0).then(|| format!("{more} more, which -o json lists")),
            )?;
            let saving = (spending.saving > 0.0).then(|| dollars(spending.saving));
            field(f, "saves", saving.map(|it| format!("about {it} an hour")))?;
            field(f, "fix", spending.fix.as_ref())?;
        }
        if self.unpriced_nodes > 0 {
            say!(
                f,
                "\nNot counted: {} with no known price. On AWS, tag a group plimsoll.io/hourly-price.",
                counted(self.unpriced_nodes, "node")
            )?;
        }
        if self.unmanaged_nodes > 0 {
            say!(
                f,
                "\nNot counted: {} in no managed group.",
                counted(self.unmanaged_nodes, "node")
            )?;
        }
        Ok(())
    }
}
