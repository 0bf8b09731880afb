//! The workload controllers: which pods to make, and which to delete.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use plimsoll_model::{Name, ObjectKey, Pod};
use plimsoll_simulator::daemon_pod_spec;

use super::{Kube, Workload, WorkloadKind, is_orphan};
use crate::WorkloadName;

#[derive(Default)]
struct Moves {
    delete: Vec<ObjectKey>,
    /// Each pod's name and node, where they are fixed.
    create: Vec<(Option<String>, Option<Name>)>,
}

/// A pod of the workload that is being reconciled.
#[derive(Clone, Copy)]
struct Member<'k> {
    pod: &'k Pod,
    current: bool,
    serial: u64,
    deletion_cost: i32,
}

impl Kube {
    pub(in crate::rig::kube) fn reconcile_workloads(&mut self) {
        for name in std::mem::take(&mut self.stirred) {
            let Some(workload) = self.workloads.get(&name) else {
                continue;
            };
            let Moves { delete, create } = self.moves(&name, workload);
            for pod in delete {
                self.delete_pod(&pod, None);
            }
            for (pod, node) in create {
                self.spawn(&name, pod, node);
            }
        }
    }

    fn moves(&self, name: &WorkloadName, workload: &Workload) -> Moves {
        let members = workload.pods.iter().filter_map(|key| {
            let (pod, process) = (self.cluster().pods.get(key)?, self.processes.get(key)?);
            Some(Member {
                pod,
                current: process.revision == workload.revision,
                serial: process.serial,
                deletion_cost: process.deletion_cost.unwrap_or(0),
            })
        });
        let members: Vec<_> = members.filter(|it| !is_orphan(it.pod)).collect();
        let size = workload.size as usize;
        match workload.kind {
            WorkloadKind::Once if workload.made == 0 => Moves {
                create: vec![(Some(name.name.clone()), None)],
                ..Moves::default()
            },
            WorkloadKind::Once => Moves::default(),
            WorkloadKind::ReplicaSet => resize(live(&members), size),
            WorkloadKind::Deployment { recreates } => roll(&members, size, recreates),
            WorkloadKind::StatefulSet { ordered } => number(&members, &name.name, size, ordered),
            // With no count of completions, the first success says that the work is running out.
            WorkloadKind::Job { completions: None } if workload.succeeded > 0 => Moves::default(),
            WorkloadKind::Job { completions } => {
                let left =
                    completions.map_or(u32::MAX, |all| all.saturating_sub(workload.succeeded));
                resize(live(&members), size.min(left as usize))
            }
            WorkloadKind::DaemonSet => self.cover_nodes(&members, workload),
        }
    }

    fn cover_nodes(&self, members: &[Member<'_>], workload: &Workload) -> Moves {
        let spec = daemon_pod_spec(&workload.template.pod.spec);
        let covered: BTreeSet<_> = members
            .iter()
            .filter_map(|member| member.pod.node())
            .collect();
        let bare = self.cluster().nodes.values().filter(|node| {
            !covered.contains(&node.name)
                && spec.selects(node)
                && spec.untolerated(&node.taints).is_none()
        });
        Moves {
            delete: keys(live(members).into_iter().filter(|member| !member.current)),
            create: bare.map(|node| (None, Some(node.name.clone()))).collect(),
        }
    }
}

fn live<'k>(members: &[Member<'k>]) -> Vec<Member<'k>> {
    members
        .iter()
        .filter(|member| member.pod.deleted.is_none())
        .copied()
        .collect()
}

fn keys<'k>(members: impl IntoIterator<Item = Member<'k>>) -> Vec<ObjectKey> {
    members
        .into_iter()
        .map(|member| member.pod.key.clone())
        .collect()
}

/// As a ReplicaSet does it: pending pods go first, then unready ones, then those of least
/// deletion cost, then the newest from whichever node has most.
fn resize(mut pods: Vec<Member<'_>>, size: usize) -> Moves {
    if pods.len() <= size {
        return Moves {
            create: vec![(None, None); size - pods.len()],
            ..Moves::default()
        };
    }
    let mut crowding = BTreeMap::<_, usize>::new();
    for member in &pods {
        *crowding.entry(member.pod.node()).or_default() += 1;
    }
    pods.sort_by_cached_key(
        |Member {
             pod,
             serial,
             deletion_cost,
             ..
         }| {
            (
                pod.node().is_some(),
                pod.ready,
                *deletion_cost,
                Reverse((crowding[&pod.node()], *serial)),
            )
        },
    );
    pods.truncate(pods.len() - size);
    Moves {
        delete: keys(pods),
        ..Moves::default()
    }
}

/// A Deployment's rollout, with a quarter more and a quarter fewer pods allowed.
fn roll(members: &[Member<'_>], size: usize, recreates: bool) -> Moves {
    let (new, mut old): (Vec<_>, Vec<_>) =
        live(members).into_iter().partition(|member| member.current);
    if recreates && members.iter().any(|member| !member.current) {
        return Moves {
            delete: keys(old),
            ..Moves::default()
        };
    }
    let room = (size + size.div_ceil(4))
        .saturating_sub(old.len())
        .max(new.len());
    let ready = new.iter().filter(|member| member.pod.ready).count();
    let mut moves = resize(new, size.min(room));
    old.sort_by_key(|member| member.pod.ready);
    old.truncate((old.len() + ready).saturating_sub(size - size / 4));
    moves.delete.extend(keys(old));
    moves
}

/// A StatefulSet: each ordinal once, and outdated pods replaced one by one from the last.
fn number(members: &[Member<'_>], name: &str, size: usize, ordered: bool) -> Moves {
    let mut by_name: BTreeMap<_, _> = members
        .iter()
        .map(|member| (&*member.pod.key.name, *member))
        .collect();
    let mut moves = Moves::default();
    let (mut all_ready, mut outdated) = (true, None);
    for ordinal in 0..size {
        let pod = format!("{name}-{ordinal}");
        let member = by_name.remove(pod.as_str());
        match member {
            None if all_ready || !ordered => moves.create.push((Some(pod), None)),
            Some(member) if !member.current => outdated = Some(member),
            _ => {}
        }
        all_ready &= member.is_some_and(|member| member.pod.ready);
    }
    moves.delete = keys(by_name.into_values().chain(outdated.filter(|_| all_ready)));
    moves
}
