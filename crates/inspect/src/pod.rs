//! `explain pod`: why it is pending, group by group.

use std::fmt;

use plimsoll_model::{
    ClusterDetails, GroupId, Hindrance, Name, ObjectKey, Pod, Refusal, Template, WaitReason,
};
use plimsoll_planner::{Action, GroupReport, Planner};
use plimsoll_simulator::{ClassId, Simulation};
use serde::Serialize;

use crate::{
    NotFound, Situation,
    evidence::{Evidence, Explainer},
    text::{few, field},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PodExplanation {
    pod: ObjectKey,
    /// Where it runs, if it is not pending.
    node: Option<Name>,
    reason: Option<WaitReason>,
    summary: String,
    fix: Option<&'static str>,
    groups: Vec<GroupVerdict>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct GroupVerdict {
    group: GroupId,
    /// Empty if the group would help.
    obstacles: Vec<Evidence>,
}

impl PodExplanation {
    pub fn of(situation: Situation<'_>, key: &ObjectKey) -> Result<Self, NotFound> {
        Self::knowing(situation, None, key)
    }

    /// The same with devices, declared features and the rules of the cluster's version.
    pub fn with_details(
        situation: Situation<'_>,
        details: &ClusterDetails,
        planner: &Planner,
        key: &ObjectKey,
    ) -> Result<Self, NotFound> {
        Self::knowing(situation, Some((details, planner)), key)
    }

    fn knowing(
        situation: Situation<'_>,
        known: Option<(&ClusterDetails, &Planner)>,
        key: &ObjectKey,
    ) -> Result<Self, NotFound> {
        let pods = &situation.cluster.pods;
        let pod = pods
            .get(key)
            .ok_or_else(|| NotFound::among("pending or running pod", key, pods.keys()))?;
        let reason = situation
            .report
            .waiting
            .iter()
            .find(|waiting| waiting.pods.contains(key))
            .map(|waiting| waiting.reason.clone());
        let groups = match (&reason, pod.node()) {
            (Some(WaitReason::NoNodeHelps { .. } | WaitReason::Daemon), _) | (_, Some(_)) => {
                Vec::new()
            }
            _ => verdicts(situation, known, pod, reason.as_ref()),
        };
        let summary = summary(situation, pod, reason.as_ref());
        Ok(Self {
            pod: key.clone(),
            node: pod.node().cloned(),
            summary,
            fix: reason.as_ref().and_then(fix),
            reason,
            groups,
        })
    }
}

fn summary(situation: Situation<'_>, pod: &Pod, reason: Option<&WaitReason>) -> String {
    let purchase = situation
        .plan
        .actions
        .iter()
        .find_map(|action| match action {
            Action::Grow(purchase) if purchase.pods.contains(&pod.key) => Some(purchase),
            _ => None,
        });
    match (pod.node(), purchase, reason) {
        (Some(node), ..) => format!("is not pending: it is on node {node}"),
        (_, Some(purchase), _) => format!(
            "is pending, and {} would be grown for it ({})",
            purchase.growth.group, purchase.why
        ),
        (_, _, Some(WaitReason::NoGroupHelps { groups })) if !groups.is_empty() => {
            "is pending, and no group can be grown for it".into()
        }
        (_, _, Some(reason)) => format!("is pending: {reason}"),
        _ if pod.deleted.is_some() => "is being deleted".into(),
        _ => "is pending, and no scheduler has found it unschedulable yet".into(),
    }
}

fn fix(reason: &WaitReason) -> Option<&'static str> {
    Some(match reason {
        WaitReason::NoGroupHelps { groups } if groups.is_empty() => {
            "check --nodes and --node-group-auto-discovery against the groups' tags"
        }
        WaitReason::NoNodeHelps {
            refusal: Refusal::Unmodelled { .. },
        } => "add a node for it by hand, or keep one with a group's minimum",
        WaitReason::NoNodeHelps {
            refusal: Refusal::DeviceSelector { .. },
        } => "correct the selector in the claim or its DeviceClass",
        WaitReason::NoNodeHelps {
            refusal: Refusal::DeviceClassMissing { .. },
        } => "install the DRA driver that brings this DeviceClass, or correct the claim",
        WaitReason::ProvisioningRequest { .. } => "read the conditions of that ProvisioningRequest",
        WaitReason::NoNodeHelps { .. } => {
            "look at the pod's claims; no node can help until they are usable"
        }
        WaitReason::NotBound { .. } => {
            "read the pod's FailedScheduling event: its scheduler has a rule that Plimsoll lacks"
        }
        WaitReason::FitsExistingNode { .. } => {
            "if this lasts, read the pod's FailedScheduling event: its scheduler has a rule that Plimsoll lacks"
        }
        WaitReason::Gated => "remove its scheduling gates",
        WaitReason::Expendable { .. } => {
            "raise its priority, or lower --expendable-pods-priority-cutoff"
        }
        WaitReason::OtherScheduler { .. } => "add its scheduler to --allowed-scheduler-names",
        WaitReason::ClusterUnhealthy => {
            "fix the unready nodes, or raise --max-total-unready-percentage"
        }
        WaitReason::NoReadyNodes => "drop --scale-up-from-zero=false",
        _ => return None,
    })
}

fn verdicts(
    situation: Situation<'_>,
    known: Option<(&ClusterDetails, &Planner)>,
    pod: &Pod,
    reason: Option<&WaitReason>,
) -> Vec<GroupVerdict> {
    let (cluster, cutoff) = (situation.cluster, situation.settings.expendable_cutoff);
    let mut sim = match known {
        Some((details, _)) => Simulation::with_details(cluster, details, cutoff, &[]),
        None => Simulation::new(cluster, cutoff, &[]),
    };
    let (class, nothing) = (sim.classify(pod), Template::default());
    let verdict = |group: &GroupReport| {
        let (template, refusals) = closest_zone(&mut sim, class, group, known.map(|it| it.1))
            .unwrap_or((&nothing, Vec::new()));
        let decided = match reason {
            Some(WaitReason::NoGroupHelps { groups }) => groups.get(&group.id).cloned(),
            Some(WaitReason::NodeComing { group: chosen }) if *chosen == group.id => {
                return GroupVerdict {
                    group: group.id.clone(),
                    obstacles: Vec::new(),
                };
            }
            _ => standing_hindrance(group).filter(|_| refusals.is_empty()),
        };
        // The planner stops at the first refusal. A person wants them all.
        let hindrances = match decided {
            Some(Hindrance::Unfit { .. }) | None if !refusals.is_empty() => refusals
                .into_iter()
                .map(|refusal| Hindrance::Unfit { refusal })
                .collect(),
            other => Vec::from_iter(other),
        };
        let explainer = Explainer {
            group,
            template,
            conventions: situation.conventions,
        };
        GroupVerdict {
            group: group.id.clone(),
            obstacles: hindrances
                .into_iter()
                .map(|hindrance| explainer.explain(hindrance))
                .collect(),
        }
    };
    let mut verdicts: Vec<_> = situation.report.groups.iter().map(verdict).collect();
    let is_unselected = |evidence: &Evidence| {
        matches!(
            evidence.hindrance,
            Hindrance::Unfit {
                refusal: Refusal::NodeAffinity { .. }
            }
        )
    };
    // The group that the pod selects is the one that its author meant.
    verdicts.sort_by_key(|it| (it.obstacles.iter().any(is_unselected), it.obstacles.len()));
    verdicts
}

fn closest_zone<'g>(
    sim: &mut Simulation<'_>,
    class: ClassId,
    group: &'g GroupReport,
    planner: Option<&Planner>,
) -> Option<(&'g Template, Vec<Refusal>)> {
    let next_nodes = planner.map_or_else(Vec::new, |it| it.next_nodes(&group.id));
    let tried = group.templates.iter().enumerate().map(|(place, zone)| {
        let before = sim.checkpoint();
        let id = match next_nodes.get(place) {
            Some((node, drivers, details)) => sim.add_detailed_node(node, drivers, details),
            None => {
                let (node, drivers) = zone.node();
                sim.add_node(&node, &drivers)
            }
        };
        let in_full = |refusal| match refusal {
            Refusal::Insufficient { .. } => sim.shortfalls(class, id).collect(),
            other => vec![other],
        };
        let refusals: Vec<_> = sim.refusals(class, id).flat_map(in_full).collect();
        sim.rollback(before);
        (&zone.template, refusals)
    });
    tried.min_by_key(|(_, refusals)| refusals.len())
}

fn standing_hindrance(group: &GroupReport) -> Option<Hindrance> {
    match group.backoffs.iter().find(|backoff| backoff.zone.is_none()) {
        _ if group.templates.is_empty() => Some(Hindrance::NoTemplate),
        Some(backoff) => Some(Hindrance::BackedOff {
            until: backoff.until,
            cause: backoff.cause.clone(),
        }),
        None if group.unfilled > 0 => Some(Hindrance::Unfilled {
            units: group.unfilled,
        }),
        None => (group.desired >= group.max).then_some(Hindrance::AtMax { max: group.max }),
    }
}

impl fmt::Display for PodExplanation {
    /// Groups that fail alike are shown once, and only the nearest misses in full.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const IN_FULL: usize = 3;
        say!(f, "Pod {} {}.", self.pod, self.summary)?;
        field(f, "fix", self.fix)?;
        let mut alike: Vec<(Vec<&GroupId>, &[Evidence])> = Vec::new();
        for verdict in &self.groups {
            match alike
                .iter_mut()
                .find(|(_, obstacles)| *obstacles == verdict.obstacles)
            {
                Some((groups, _)) => groups.push(&verdict.group),
                None => alike.push((vec![&verdict.group], &verdict.obstacles)),
            }
        }
        for (place, (groups, obstacles)) in alike.iter().enumerate() {
            let groups = few(groups);
            if place <= IN_FULL {
                writeln!(f)?;
            }
            match obstacles.first() {
                None => say!(f, "{groups}: would help")?,
                Some(first) if place >= IN_FULL => say!(f, "{groups}: {}", first.hindrance)?,
                Some(_) => obstacles
                    .iter()
                    .try_for_each(|evidence| write_evidence(f, &groups, evidence))?,
            }
        }
        Ok(())
    }
}

fn write_evidence(f: &mut fmt::Formatter<'_>, groups: &str, evidence: &Evidence) -> fmt::Result {
    match &evidence.hindrance {
        Hindrance::Unfit { refusal } => say!(f, "{groups}: {refusal}")?,
        hindrance => say!(f, "{groups}: {hindrance}")?,
    }
    let source = evidence
        .source
        .map(|source| format!(" (from {source})"))
        .unwrap_or_default();
    field(f, "wants", evidence.wants.as_ref())?;
    field(
        f,
        "has",
        evidence.has.as_ref().map(|has| format!("{has}{source}")),
    )?;
    field(f, "fix", Some(&evidence.fix))
}
