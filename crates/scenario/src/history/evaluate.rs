//! Whether a condition holds.

use plimsoll_model::{GoDuration, Name, Pod, PodRole, Time, keys};

use super::{GroupState, Scene, scene::PodEnds};
use crate::{Condition, Count, GroupCondition, NodeCondition, PodCondition, Totals, WorkloadName};

/// Gathers the differences between what was wanted of one subject and what is so.
struct Differences<'a> {
    subject: String,
    found: &'a mut Vec<String>,
}

impl Differences<'_> {
    fn note(&mut self, difference: String) {
        self.found.push(format!("{}: {difference}", self.subject));
    }

    fn count(&mut self, what: &str, wanted: Option<Count>, actual: impl FnOnce() -> u64) {
        if let Some(wanted) = wanted
            && let actual = actual()
            && !wanted.contains(actual)
        {
            self.note(format!("{what} is {actual}, not {wanted}"));
        }
    }

    fn flag(&mut self, what: &str, wanted: Option<bool>, actual: bool) {
        if wanted.is_some_and(|wanted| wanted != actual) {
            self.note(format!("{what} is {actual}"));
        }
    }

    fn reason(&mut self, wanted: Option<&String>, given: impl FnOnce() -> Vec<String>) {
        let Some(wanted) = wanted else { return };
        let mut given = given();
        given.dedup();
        if given.is_empty() {
            self.note(format!("no reason is given, let alone {wanted:?}"));
        } else if !given.iter().any(|reason| reason.contains(wanted)) {
            self.note(format!(
                "the reason is {:?}, without {wanted:?}",
                given.join(" / ")
            ));
        }
    }
}

fn about(subject: String, found: &mut Vec<String>) -> Differences<'_> {
    Differences { subject, found }
}

fn tally<T>(items: impl Iterator<Item = T>) -> u64 {
    items.count() as u64
}

fn is_pending(pod: &&Pod) -> bool {
    pod.node().is_none() && pod.deleted.is_none()
}

impl Scene {
    pub fn unmet(&self, now: Time, condition: &Condition) -> Vec<String> {
        let mut found = Vec::new();
        for (name, wanted) in &condition.groups {
            self.compare_group(name, wanted, about(format!("group {name}"), &mut found));
        }
        for (name, wanted) in &condition.pods {
            self.compare_pods(name, wanted, about(format!("pods of {name}"), &mut found));
        }
        for (name, wanted) in &condition.nodes {
            self.compare_node(name, wanted, about(format!("node {name}"), &mut found));
        }
        self.compare_totals(&condition.total, about("in total".into(), &mut found));
        for wanted in &condition.events {
            if !self.said.iter().any(|text| text.contains(wanted)) {
                found.push(format!("no Event says {wanted:?}"));
            }
        }
        let quiet = now.since(self.last_acted);
        if condition.quiet_for.is_some_and(|wanted| quiet < wanted.0) {
            found.push(format!(
                "Plimsoll last acted only {} ago",
                GoDuration(quiet)
            ));
        }
        found
    }

    pub fn ready_nodes(&self, group: &str) -> u64 {
        let nodes = &self.cluster().nodes;
        tally(
            self.active(group)
                .filter(|(name, _)| nodes.get(&Name::new(name)).is_some_and(|node| node.ready)),
        )
    }

    fn compare_group(&self, name: &str, wanted: &GroupCondition, mut differences: Differences<'_>) {
        let Some(group) = self.groups.get(name) else {
            return differences.note("it does not exist".into());
        };
        differences.count("desired", wanted.desired, || group.desired.into());
        differences.count("highestDesired", wanted.highest_desired, || {
            group.highest_desired.into()
        });
        differences.count("lowestDesired", wanted.lowest_desired, || {
            group.lowest_desired.into()
        });
        differences.count("instances", wanted.instances, || tally(self.active(name)));
        differences.count("nodes", wanted.nodes, || self.ready_nodes(name));
        differences.count("scaleUps", wanted.scale_ups, || group.scale_ups);
        differences.count("bought", wanted.bought, || group.bought);
        differences.count("launched", wanted.launched, || group.launched);
        differences.count("removed", wanted.removed, || group.removed);
        differences.count("endedByCloud", wanted.ended_by_cloud, || {
            group.ended_by_cloud
        });
        differences.reason(wanted.reason.as_ref(), || {
            let groups = self.report.iter().flat_map(|report| &report.groups);
            let reasons = groups
                .filter(|group| group.id.as_str() == name)
                .flat_map(|group| {
                    let problems = group
                        .problems
                        .iter()
                        .map(|it| format!("{} ({})", it.message, it.fix));
                    group
                        .backoffs
                        .iter()
                        .map(|backoff| backoff.cause.to_string())
                        .chain(problems)
                });
            reasons.collect()
        });
    }

    fn compare_pods(
        &self,
        name: &WorkloadName,
        wanted: &PodCondition,
        mut differences: Differences<'_>,
    ) {
        let pods = || {
            self.pods().filter(|pod| {
                pod.key.namespace == name.namespace.as_str() && self.workload_of(pod) == name.name
            })
        };
        let running = || {
            pods()
                .filter(|pod| pod.deleted.is_none())
                .filter_map(Pod::node)
        };
        let ends = self.ends.get(name).copied().unwrap_or_default();
        differences.count("running", wanted.running, || tally(running()));
        differences.count("pending", wanted.pending, || {
            tally(pods().filter(is_pending))
        });
        differences.count("succeeded", wanted.succeeded, || ends.succeeded);
        differences.count("evicted", wanted.evicted, || ends.evicted);
        differences.count("lost", wanted.lost, || ends.lost);
        let allowed = |node: &Name| {
            let instance = self.instances.get(node.as_str());
            let is_in =
                |place: &String| instance.is_some_and(|it| it.group == *place || it.zone == *place);
            wanted
                .only_on
                .iter()
                .any(|place| node == place.as_str() || is_in(place))
        };
        if !wanted.only_on.is_empty()
            && let Some(node) = running().find(|node| !allowed(node))
        {
            differences.note(format!(
                "one is on {node}, not on {}",
                wanted.only_on.join(" or ")
            ));
        }
        differences.reason(wanted.reason.as_ref(), || {
            pods()
                .filter(is_pending)
                .filter_map(|pod| self.reason_for(pod))
                .collect()
        });
    }

    /// From Plimsoll's report where the rig sees that, and otherwise from its Events.
    pub fn reason_for(&self, pod: &Pod) -> Option<String> {
        let Some(report) = &self.report else {
            return self.explained.get(&pod.key).cloned();
        };
        let waiting = report
            .waiting
            .iter()
            .find(|waiting| waiting.pods.contains(&pod.key))?;
        Some(waiting.reason.to_string())
    }

    fn compare_node(&self, name: &str, wanted: &NodeCondition, mut differences: Differences<'_>) {
        let node = self.cluster().nodes.get(&Name::new(name));
        let instance = self.instances.get(name);
        if node.is_none() && instance.is_none() {
            // Or a misspelt name would pass for a node that has gone.
            return differences.note("it has never existed".into());
        }
        let leaving = instance.is_some_and(|instance| instance.leaving.is_some());
        differences.flag("present", wanted.present, node.is_some() && !leaving);
        let tainted = node.is_some_and(|node| node.taint(keys::TO_BE_DELETED_TAINT).is_some());
        differences.flag("tainted", wanted.tainted, tainted);
        differences.flag(
            "cordoned",
            wanted.cordoned,
            node.is_some_and(|node| node.cordoned),
        );
        let has_label = |key: &str| node.is_some_and(|node| node.labels.value(key).is_some());
        for key in wanted.labelled.iter().filter(|key| !has_label(key)) {
            differences.note(format!("it has no label {key}"));
        }
        for key in wanted.unlabelled.iter().filter(|key| has_label(key)) {
            differences.note(format!("it has the label {key}"));
        }
        differences.count("pods", wanted.pods, || {
            tally(
                self.pods_on(name)
                    .filter(|pod| pod.policy.role == PodRole::Workload),
            )
        });
        differences.reason(wanted.reason.as_ref(), || {
            let kept = self
                .report
                .iter()
                .filter_map(|report| report.kept.get(&Name::new(name)));
            kept.map(ToString::to_string).collect()
        });
    }

    fn compare_totals(&self, wanted: &Totals, mut differences: Differences<'_>) {
        let groups =
            |figure: fn(&GroupState) -> u64| move || self.groups.values().map(figure).sum();
        let ends = |figure: fn(&PodEnds) -> u64| move || self.ends.values().map(figure).sum();
        differences.count(
            "desired",
            wanted.desired,
            groups(|group| group.desired.into()),
        );
        differences.count("nodes", wanted.nodes, || {
            self.groups.keys().map(|name| self.ready_nodes(name)).sum()
        });
        differences.count(
            "scaleUps",
            wanted.scale_ups,
            groups(|group| group.scale_ups),
        );
        differences.count("bought", wanted.bought, groups(|group| group.bought));
        differences.count("launched", wanted.launched, groups(|group| group.launched));
        differences.count("removed", wanted.removed, groups(|group| group.removed));
        differences.count(
            "endedByCloud",
            wanted.ended_by_cloud,
            groups(|group| group.ended_by_cloud),
        );
        differences.count("pending", wanted.pending, || {
            tally(
                self.pods()
                    .filter(is_pending)
                    .filter(|pod| pod.policy.role == PodRole::Workload),
            )
        });
        differences.count("evicted", wanted.evicted, ends(|ends| ends.evicted));
        differences.count("lost", wanted.lost, ends(|ends| ends.lost));
        for (action, count) in &wanted.calls {
            differences.count(action, Some(*count), || {
                self.calls.get(action).copied().unwrap_or(0)
            });
        }
    }
}
