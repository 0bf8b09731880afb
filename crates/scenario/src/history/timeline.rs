//! A history, told for people.

use std::{fmt, time::Duration};

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_fake_asg::{Chooser, Fact, LaunchCause, Writer};
use plimsoll_model::{Placement, Pod, PodRole, keys};
use serde::Serialize;

use super::{Event, History, Inside, Scene};
use crate::Step;

/// Like things share a line if they happen within this time with nothing else in between.
const TOGETHER: Duration = Duration::from_secs(10);

/// How many names a line lists.
const NAMES: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// From the start of the run.
    pub seconds: f64,
    pub actor: Actor,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Scenario,
    Cluster,
    Plimsoll,
    Aws,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actor = match self.actor {
            Actor::Scenario => "scenario",
            Actor::Cluster => "cluster",
            Actor::Plimsoll => "plimsoll",
            Actor::Aws => "aws",
        };
        let whole = self.seconds as u64;
        write!(
            f,
            "{:>3}:{:02}:{:02}  {actor:<8}  {}",
            whole / 3600,
            whole / 60 % 60,
            whole % 60,
            self.text
        )
    }
}

/// Something that happened to some things, such as `web` `bound` to `web-1` and `web-2`.
struct Happening {
    actor: Actor,
    what: String,
    to: Vec<String>,
}

fn plain(actor: Actor, what: impl ToString) -> Option<Happening> {
    Some(Happening {
        actor,
        what: what.to_string(),
        to: Vec::new(),
    })
}

fn to_one(actor: Actor, what: impl ToString, name: impl ToString) -> Option<Happening> {
    Some(Happening {
        actor,
        what: what.to_string(),
        to: vec![name.to_string()],
    })
}

impl History {
    /// What waited, what was bought and why, and what was removed.
    pub fn timeline(&self) -> Vec<Line> {
        let mut scene = self.scene.emptied(self.origin);
        let mut told: Vec<(Duration, Happening)> = Vec::new();
        let mut begun = false;
        for record in self.records() {
            let at = record.at.since(self.origin);
            if matches!(record.event, Event::Running(true)) && !std::mem::replace(&mut begun, true)
            {
                told.extend(opening(&scene).map(|happening| (at, happening)));
            }
            if let Some(new) = begun.then(|| happening(&scene, &record.event)).flatten() {
                tell(&mut told, at, new);
            }
            scene.apply(record);
        }
        let line = |(at, it): (Duration, Happening)| Line {
            seconds: at.as_secs_f64(),
            actor: it.actor,
            text: it.text(),
        };
        told.into_iter().map(line).collect()
    }
}

/// Adds a line, or adds to a line that is just like it.
fn tell(told: &mut Vec<(Duration, Happening)>, at: Duration, new: Happening) {
    let last = told.len().saturating_sub(1);
    let mut recent = told
        .iter()
        .enumerate()
        .rev()
        .take_while(|(index, (then, old))| {
            let close = at.as_secs() == then.as_secs() || *index == last && at < *then + TOGETHER;
            close && old.actor != Actor::Scenario
        });
    match recent
        .find(|(_, (_, old))| old.what == new.what)
        .map(|(index, _)| index)
    {
        Some(index) => told[index].1.to.extend(new.to),
        None => told.push((at, new)),
    }
}

impl Happening {
    fn text(self) -> String {
        let named = self.to[..self.to.len().min(NAMES)].join(", ");
        match self.to.len() {
            0 => self.what,
            1..=NAMES => format!("{}: {named}", self.what),
            all => format!("{}: {named} and {} more", self.what, all - NAMES),
        }
    }
}

fn opening(scene: &Scene) -> impl Iterator<Item = Happening> {
    let groups = scene.groups.iter().filter_map(|(name, group)| {
        let mut types: Vec<_> = group
            .template_nodes
            .iter()
            .filter_map(|it| it.node.labels.value(keys::INSTANCE_TYPE))
            .map(|it| it.as_str())
            .collect();
        types.sort_unstable();
        types.dedup();
        let types = if types.is_empty() {
            String::new()
        } else {
            format!(", {}", types.join(" or "))
        };
        plain(
            Actor::Aws,
            format!(
                "group {name} is at {} ({} to {}{types})",
                group.desired, group.min, group.max
            ),
        )
    });
    let pods = || {
        scene
            .pods()
            .filter(|pod| pod.policy.role == PodRole::Workload)
    };
    let pending = pods().filter(|pod| pod.node().is_none()).count();
    let nodes = scene.cluster().nodes.len();
    groups.chain(plain(
        Actor::Cluster,
        format!(
            "nodes: {nodes}; pods: {} running, {pending} pending",
            pods().count() - pending
        ),
    ))
}

fn happening(scene: &Scene, event: &Event) -> Option<Happening> {
    match event {
        Event::Step(step) => match **step {
            Step::Wait(_)
            | Step::At(_)
            | Step::Until { .. }
            | Step::Hold { .. }
            | Step::Expect(_) => None,
            _ => plain(Actor::Scenario, step),
        },
        Event::Fault(fault) => plain(Actor::Scenario, fault),
        Event::Struck(strike) => to_one(
            Actor::Aws,
            format!("{} strikes", strike.fault),
            strike.node.as_ref().unwrap_or(&strike.group),
        ),
        Event::Missed(message) => plain(Actor::Scenario, format!("FAILED: {message}")),
        Event::Cloud(fact) => in_cloud(fact),
        Event::Cluster(change) => in_cluster(scene, change),
        Event::Evicted(pod) => to_one(Actor::Cluster, "evicted", &pod.name),
        Event::Succeeded(pod) => to_one(Actor::Cluster, "finished", &pod.name),
        Event::Inside(Inside::Logged(line)) => plain(Actor::Plimsoll, line),
        _ => None,
    }
}

fn in_cloud(fact: &Fact) -> Option<Happening> {
    match fact {
        Fact::DesiredWritten {
            by: Writer::ClientTerminate,
            ..
        } => None,
        Fact::DesiredWritten {
            group,
            from,
            to,
            by,
        } => {
            let by = if by.is_client() {
                ""
            } else {
                ", by another hand"
            };
            plain(
                Actor::Aws,
                format!("{group}: desired capacity goes from {from} to {to}{by}"),
            )
        }
        Fact::Launched {
            cause: LaunchCause::Initial,
            ..
        } => None,
        Fact::Launched {
            node,
            zone,
            instance_type,
            ..
        } => to_one(
            Actor::Aws,
            format!("launched {instance_type} in {zone}"),
            node,
        ),
        Fact::LaunchFailed {
            group, zone, cause, ..
        } => to_one(
            Actor::Aws,
            format!("{group} failed to launch ({cause:?})"),
            zone,
        ),
        Fact::Terminating {
            node, chosen_by, ..
        } => {
            let why = match chosen_by {
                Chooser::Client { decrement: true } => "as Plimsoll asked",
                Chooser::Client { decrement: false } => "and replacing, as Plimsoll asked",
                Chooser::ScaleIn { .. } => "by its own choice, to get down to desired capacity",
                Chooser::Rebalance => "to even out zones",
                Chooser::SpotInterruption => "to take back Spot capacity",
                Chooser::Refresh | Chooser::ManagedUpdate => "to update the group",
            };
            to_one(Actor::Aws, format!("terminating {why}"), node)
        }
        Fact::TerminatedAgain { node, .. } => to_one(Actor::Aws, "asked again to terminate", node),
        Fact::Call { .. } | Fact::DesiredRead { .. } | Fact::Terminated { .. } => None,
    }
}

fn in_cluster(scene: &Scene, change: &Change) -> Option<Happening> {
    match change {
        Change::Upsert(_, _, Object::Pod(pod) | Object::DetailedPod(pod, _))
            if pod.policy.role == PodRole::Workload =>
        {
            to_pod(scene, pod)
        }
        Change::Upsert(_, _, Object::Node(node) | Object::DetailedNode(node, _)) => {
            let was_ready = scene
                .cluster()
                .nodes
                .get(&node.name)
                .is_some_and(|old| old.ready);
            let what = if node.ready {
                "ready"
            } else {
                "no longer ready"
            };
            (node.ready != was_ready).then(|| to_one(Actor::Cluster, what, &node.name))?
        }
        Change::Upsert(_, key, Object::ProvisioningRequest(request)) => {
            let before = scene.details().provisioning_requests.get(key);
            let mut conditions = request.conditions.iter().rev();
            let new =
                conditions.find(|it| before.is_none_or(|old| !old.conditions.contains(it)))?;
            let (kind, status, message) = (
                new.kind,
                if new.status { "True" } else { "False" },
                &new.message,
            );
            plain(
                Actor::Cluster,
                format!("request {} has {kind:?}={status}: {message}", key.name),
            )
        }
        Change::Delete(Kind::Node, node) => to_one(Actor::Cluster, "gone", &node.name),
        _ => None,
    }
}

fn to_pod(scene: &Scene, pod: &Pod) -> Option<Happening> {
    let before = scene.cluster().pods.get(&pod.key).map(|old| &old.placement);
    let what = match (&pod.placement, before) {
        (Placement::Unschedulable { .. }, Some(Placement::Unschedulable { .. })) => return None,
        (now, Some(before)) if now == before => return None,
        (Placement::Unschedulable { .. }, _) => "no room for",
        (Placement::Nominated(_), _) => "preempting for",
        (Placement::Bound(node), _) => {
            return to_one(
                Actor::Cluster,
                "scheduled",
                format!("{} on {node}", pod.key.name),
            );
        }
        _ => return None,
    };
    to_one(Actor::Cluster, what, &pod.key.name)
}
