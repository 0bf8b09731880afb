//! After any what-ifs and rollbacks, a simulation answers as one built afresh from the result.
//! That carries the comparison with the real scheduler, which uses fresh ones, over to what-ifs.

use plimsoll_model::{
    Inclusion::{Honor, Ignore},
    keys::HOSTNAME,
    *,
};
use plimsoll_simulator::{Checkpoint, Simulation};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::fixture::*;

fn kinds() -> Vec<Pod> {
    let (web, db) = (
        || pod("web", "app=web").requests("cpu=500m"),
        || pod("db", "app=db").requests("cpu=1"),
    );
    let kinds = [
        web(),
        web().spreads("app=web", "zone", Ignore),
        web().spreads("app=web", HOSTNAME, Honor),
        web()
            .spreads("app=web", HOSTNAME, Ignore)
            .spec(|spec| spec.node_selector = selector("zone=a")),
        web().near("app=db", "zone").port(80),
        web()
            .spec(|spec| spec.preemption = Preemption::Never)
            .requests("cpu=3"),
        db().avoids("app=db", HOSTNAME).mounts("shared"),
        db().near("app=db", "zone").mounts("shared other"),
        db().mounts("other"),
        pod("loner", "").avoids("app=web", "zone"),
    ];
    kinds.map(|Draft(pod)| pod).into()
}

#[derive(Clone, Debug)]
enum Change {
    Place(Index, Index),
    Fill(Index, Index),
    Remove(Index),
    Add(&'static str),
    Relabel(Index, &'static str),
    Taint(Index),
    /// Counters are made on demand, so it matters when a class is first met.
    Classify(Index),
    Checkpoint,
    Rollback,
}

fn change() -> impl Strategy<Value = Change> {
    let (index, zone) = (any::<Index>, || {
        prop::sample::select(&["zone=a", "zone=b", "zone=c", ""][..])
    });
    prop_oneof![
        4 => (index(), index()).prop_map(|(kind, node)| Change::Place(kind, node)),
        1 => (index(), index()).prop_map(|(kind, node)| Change::Fill(kind, node)),
        3 => index().prop_map(Change::Remove),
        2 => zone().prop_map(Change::Add),
        1 => (index(), zone()).prop_map(|(node, zone)| Change::Relabel(node, zone)),
        1 => index().prop_map(Change::Taint),
        1 => index().prop_map(Change::Classify),
        2 => Just(Change::Checkpoint),
        2 => Just(Change::Rollback),
    ]
}

/// A simulation, and beside it the cluster that its what-ifs amount to.
struct Twins<'c> {
    simulation: Simulation<'c>,
    mirror: Cluster,
    saved: Vec<(Checkpoint, Cluster)>,
    kinds: Vec<Pod>,
    made: usize,
}

impl Twins<'_> {
    fn pick(&self, node: Index) -> (plimsoll_simulator::NodeId, Name) {
        let id = *node.get(&self.simulation.node_ids().collect::<Vec<_>>());
        (id, self.simulation.node(id).name.clone())
    }

    fn mirror_placement(&mut self, kind: Index, node: &Name) {
        self.made += 1;
        let key = key(&format!("placed-{}", self.made));
        let pod = Pod {
            key: key.clone(),
            placement: Placement::Bound(node.clone()),
            ..kind.get(&self.kinds).clone()
        };
        self.mirror.pods.insert(key, Box::new(pod));
    }

    fn remove(&mut self, which: Index) {
        let key = which
            .get(&self.mirror.pods.keys().cloned().collect::<Vec<_>>())
            .clone();
        let pod = self.mirror.pods.remove(&key).unwrap();
        if key.name.starts_with("placed") {
            let class = self.simulation.classify(&pod);
            self.simulation
                .unplace(class, id(&self.simulation, pod.node().unwrap()));
        } else {
            self.simulation.evict(&pod);
        }
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Place(kind, node) => {
                let (class, (id, name)) = (
                    self.simulation.classify(kind.get(&self.kinds)),
                    self.pick(node),
                );
                self.simulation.place(class, id);
                self.mirror_placement(kind, &name);
            }
            Change::Fill(kind, node) => {
                let (class, (id, name)) = (
                    self.simulation.classify(kind.get(&self.kinds)),
                    self.pick(node),
                );
                for _ in 0..self.simulation.fill(class, id, 3) {
                    self.mirror_placement(kind, &name);
                }
            }
            Change::Remove(_) if self.mirror.pods.is_empty() => {}
            Change::Remove(which) => self.remove(which),
            Change::Add(zone) => {
                let id = self.simulation.add_node(&node("template", zone), &ebs(1));
                let name = self.simulation.node(id).name.clone();
                self.mirror.nodes.insert(name.clone(), node(&name, zone));
                self.mirror.csi_nodes.insert(name, ebs(1));
            }
            Change::Relabel(which, zone) => {
                let (id, name) = self.pick(which);
                self.simulation
                    .mature_node(id, node("template", zone), &ebs(1));
                self.mirror.nodes.insert(name.clone(), node(&name, zone));
                self.mirror.csi_nodes.insert(name, ebs(1));
            }
            Change::Taint(node) => {
                let (id, name) = self.pick(node);
                self.simulation.taint_node(id, taint("draining"));
                self.mirror
                    .nodes
                    .get_mut(&name)
                    .unwrap()
                    .taints
                    .push(taint("draining"));
            }
            Change::Classify(kind) => drop(self.simulation.classify(kind.get(&self.kinds))),
            Change::Checkpoint => self
                .saved
                .push((self.simulation.checkpoint(), self.mirror.clone())),
            Change::Rollback => {
                if let Some((checkpoint, mirror)) = self.saved.pop() {
                    self.simulation.rollback(checkpoint);
                    self.mirror = mirror;
                }
            }
        }
    }

    fn assert_alike(&mut self) {
        let mut fresh = Simulation::new(&self.mirror, CUTOFF, &self.kinds);
        assert_eq!(self.simulation.node_ids().len(), self.mirror.nodes.len());
        for kind in &self.kinds {
            assert_eq!(
                verdicts(&mut self.simulation, kind, &self.mirror),
                verdicts(&mut fresh, kind, &self.mirror)
            );
        }
    }
}

fn verdicts(
    simulation: &mut Simulation<'_>,
    pod: &Pod,
    cluster: &Cluster,
) -> Vec<(Resources, Vec<Refusal>)> {
    let class = simulation.classify(pod);
    let ids = cluster.nodes.keys().map(|name| id(simulation, name));
    ids.map(|node| {
        (
            simulation.requested(node),
            simulation.refusals(class, node).collect(),
        )
    })
    .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_ifs_match_a_fresh_simulation(changes in prop::collection::vec(change(), 0..30)) {
        let mut start = cluster([
            pod("web-1", "app=web").requests("cpu=1").on("a1"),
            pod("web-2", "app=web").terminating().on("b1"),
            pod("db-1", "app=db").avoids("app=db", HOSTNAME).mounts("shared").on("a2"),
            pod("filler", "").requests("cpu=2").spec(|spec| spec.priority = CUTOFF - 1).on("b1"),
        ]);
        add_disk(&mut start, "shared", "");
        add_disk(&mut start, "other", "");
        start.csi_nodes.insert("a2".into(), ebs(1));
        let simulation = Simulation::new(&start, CUTOFF, &kinds());
        let mut twins = Twins { simulation, mirror: start.clone(), saved: Vec::new(), kinds: kinds(), made: 0 };
        changes.into_iter().for_each(|change| twins.apply(change));
        twins.assert_alike();
        while !twins.saved.is_empty() {
            twins.apply(Change::Rollback);
        }
        twins.assert_alike();
    }
}
