//! A world in which scale-down is on.

use plimsoll_model::*;
use plimsoll_planner::{Action, Outcome, Plan, ShrinkSettings};

use crate::world::*;

pub const OWNER: &str = "web";

pub fn owner(kind: OwnerKind) -> Owner {
    Owner {
        kind,
        namespace: "default".into(),
        name: OWNER.into(),
    }
}

/// `nodes` empty nodes of four cores, `a-1` and on, and a ReplicaSet to own pods.
pub fn fleet(nodes: u32, adjust: impl FnOnce(&mut ShrinkSettings)) -> World {
    let mut world = World::with([group("a", 4, &["z"])], |settings| {
        settings.shrink.enabled = true;
        adjust(&mut settings.shrink);
    });
    (world.group("a").desired, world.group("a").max) = (nodes, nodes);
    (0..nodes).for_each(|_| _ = world.join("a", "z"));
    world
        .cluster
        .controllers
        .insert(owner(OwnerKind::ReplicaSet), Controller::default());
    world.wait(3600);
    world
}

/// `a-1` is busy and has a core to spare; `a-2` holds a pod of one core, after `change`.
pub fn one_to_move(
    adjust: impl FnOnce(&mut ShrinkSettings),
    change: impl FnOnce(&mut Pod, &mut PodPolicy),
) -> World {
    let mut world = fleet(2, adjust);
    world.run("a-1", cpu("3"));
    let pod = world.run("a-2", cpu("1"));
    let mut policy = PodPolicy::clone(&pod.policy);
    change(pod, &mut policy);
    pod.policy = Interned::new(policy);
    world
}

impl World {
    pub fn run(&mut self, node: &str, spec: PodSpec) -> &mut Pod {
        let name = format!("{OWNER}-{}", self.cluster.pods.len());
        let mut pod = Pod::new(ObjectKey::new("default", &name), spec);
        (pod.uid, pod.placement, pod.ready) =
            (Uid(name.into()), Placement::Bound(node.into()), true);
        pod.policy = Interned::new(PodPolicy {
            owner: Some(owner(OwnerKind::ReplicaSet)),
            ..PodPolicy::default()
        });
        self.cluster
            .pods
            .entry(pod.key.clone())
            .or_insert(Box::new(pod))
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        self.cluster.nodes.get_mut(&Name::new(name)).unwrap()
    }

    /// Decides after a scan interval, and carries out the edits of taints and state.
    pub fn scan(&mut self) -> Plan {
        self.wait(10);
        let plan = self.decide();
        for action in &plan.actions {
            let Action::EditNode { node, edits } = action else {
                continue;
            };
            let node = self.node(node);
            for edit in edits {
                match edit {
                    NodeEdit::AddTaint(taint) => node.taints.push(taint.clone()),
                    NodeEdit::RemoveTaint(key) => node.taints.retain(|taint| taint.key != *key),
                    NodeEdit::SetState(text) => node.state = Some(text.as_str().into()),
                    NodeEdit::ClearState => node.state = None,
                    _ => {}
                }
            }
            self.planner.record(action, &Outcome::Done, self.now);
        }
        plan
    }

    pub fn kept(&self, node: &str) -> &KeepReason {
        &self.planner.report().kept[&Name::new(node)]
    }

    /// Why `a-2` stays, after a scan.
    pub fn verdict(mut self) -> String {
        self.scan();
        self.kept("a-2").to_string()
    }

    pub fn count(&self, code: &str) -> usize {
        self.planner
            .report()
            .kept
            .values()
            .filter(|reason| reason.code() == code)
            .count()
    }
}
