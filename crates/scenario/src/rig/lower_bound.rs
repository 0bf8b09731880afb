//! The least that nodes for the present pods could cost an hour.
//!
//! It is a linear program: give each pod to a node type that holds it, and buy the fraction of a node
//! that its scarcest resource then takes. Its dual splits each type's price among its resources, and
//! charges each pod what it costs on the type where that is least. Any split gives a lower bound, so
//! the search for the best may stop early.

use std::collections::HashMap;

use plimsoll_model::{Cluster, Interned, Node, PodSpec, Resources, keys};

use crate::history::TemplateNode;

/// CPU, memory and accelerators.
type Shares = [f64; 3];

/// Steps of the search after each change. It goes on from the best split so far.
const STEPS: i32 = 30;

pub(super) struct LowerBound {
    /// Each with its hourly price.
    types: Vec<(Node, f64)>,
    splits: Vec<Shares>,
    /// In the order in which they first came, so that sums do not depend on addresses.
    classes: Vec<Class>,
    places: HashMap<Interned<PodSpec>, usize>,
    /// The DaemonSets' pods, which every node that they run on must hold too.
    daemons: Vec<Interned<PodSpec>>,
    hourly: f64,
}

struct Class {
    pods: i32,
    /// The types that hold such a pod, and how much of a node it takes.
    takes: Vec<(usize, Shares)>,
}

impl LowerBound {
    pub fn new<'t>(nodes: impl Iterator<Item = &'t TemplateNode>) -> Self {
        let types: Vec<_> = nodes.map(|it| (it.node.clone(), it.hourly_price)).collect();
        Self {
            splits: vec![[0.5, 0.5, 0.0]; types.len()],
            types,
            classes: Vec::new(),
            places: HashMap::new(),
            daemons: Vec::new(),
            hourly: 0.0,
        }
    }

    /// The bound once these pods have come (1) or gone (-1).
    pub fn after(&mut self, changes: Vec<(Interned<PodSpec>, i32)>, cluster: &Cluster) -> f64 {
        let daemons = cluster.daemon_sets.values().map(|it| &it.spec);
        if !daemons.clone().eq(&self.daemons) {
            self.daemons = daemons.cloned().collect();
            for (spec, place) in &self.places {
                self.classes[*place].takes = on_each(spec, &self.types, &self.daemons);
            }
        } else if changes.is_empty() {
            return self.hourly;
        }
        for (spec, count) in changes {
            let place = *self.places.entry(spec).or_insert_with_key(|spec| {
                let takes = on_each(spec, &self.types, &self.daemons);
                self.classes.push(Class { pods: 0, takes });
                self.classes.len() - 1
            });
            self.classes[place].pods += count;
        }
        let prices: Vec<f64> = self.types.iter().map(|(_, price)| *price).collect();
        let present: Vec<&Class> = self.classes.iter().filter(|it| it.pods > 0).collect();
        self.hourly = search(&prices, &present, &mut self.splits);
        self.hourly
    }
}

fn runs_on(spec: &PodSpec, node: &Node) -> bool {
    spec.selects(node) && spec.untolerated(&node.taints).is_none()
}

fn on_each(
    spec: &PodSpec,
    types: &[(Node, f64)],
    daemons: &[Interned<PodSpec>],
) -> Vec<(usize, Shares)> {
    let nodes = types.iter().map(|(node, _)| node).enumerate();
    let shares = |(place, node): (usize, &Node)| {
        let mut room = node.allocatable.clone();
        (daemons.iter().filter(|it| runs_on(it, node)))
            .for_each(|it| room.add_times(&it.requests, -1));
        Some((place, takes(&spec.requests, &room)?))
    };
    (nodes
        .filter(|(_, node)| runs_on(spec, node))
        .filter_map(shares))
    .collect()
}

/// `None` if there is too little room.
fn takes(requests: &Resources, all: &Resources) -> Option<Shares> {
    let holds = requests.iter().all(|(name, it)| it <= all.get(name));
    let share = |is_counted: fn(&str) -> bool| {
        let sum = |of: &Resources| -> f64 {
            let counted = of.iter().filter(|(name, _)| is_counted(name));
            counted.map(|(_, it)| it.millis() as f64).sum()
        };
        sum(requests) / sum(all).max(1.0)
    };
    holds.then(|| {
        [
            share(|name| name == keys::CPU),
            share(|name| name == keys::MEMORY),
            share(keys::is_accelerator),
        ]
    })
}

/// Moves each type's price towards the resource that its pods use most, by ever smaller steps. Leaves
/// the best splits in `best`, and returns their bound.
fn search(prices: &[f64], classes: &[&Class], best: &mut Vec<Shares>) -> f64 {
    let mut highest = 0.0;
    let fine: Vec<f64> = (0..STEPS).map(|it| 0.25 * 0.82f64.powi(it)).collect();
    for steps in [&[1.0, 0.0][..], &fine] {
        let mut splits = best.clone();
        for step in steps {
            let (bound, used) = charge(prices, classes, &splits);
            if bound > highest {
                highest = bound;
                best.clone_from(&splits);
            }
            for (split, used) in splits.iter_mut().zip(used) {
                let scarcest = (0..3).max_by(|a, b| used[*a].total_cmp(&used[*b]));
                if let Some(scarcest) = scarcest.filter(|it| used[*it] > 0.0) {
                    *split = split.map(|share| share * (1.0 - step));
                    split[scarcest] += step;
                }
            }
        }
    }
    highest
}

/// What the pods cost under these splits, and how much they then use of each type.
fn charge(prices: &[f64], classes: &[&Class], splits: &[Shares]) -> (f64, Vec<Shares>) {
    let (mut total, mut used) = (0.0, vec![[0.0; 3]; prices.len()]);
    for class in classes {
        let costs = class.takes.iter().map(|(place, takes)| {
            let share: f64 = (0..3).map(|it| takes[it] * splits[*place][it]).sum();
            (share * prices[*place], *place, takes)
        });
        // A pod that no group can hold makes nobody buy anything.
        let Some(least) = costs.clone().map(|it| it.0).min_by(f64::total_cmp) else {
            continue;
        };
        let pods = f64::from(class.pods);
        total += least * pods;
        for (cost, place, takes) in costs.filter(|it| it.0 > 0.0) {
            // A type that costs a little more counts a little, or its split would never move.
            let weight = pods * (least / cost).powi(32);
            (0..3).for_each(|it| used[place][it] += takes[it] * weight);
        }
    }
    (total, used)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On nodes of 4 cores and 8 GiB, or 2 cores and 16 GiB, each at $1.
    fn bound(pods: &[(i32, f64, f64)]) -> f64 {
        let class = |&(pods, cores, gib): &(i32, f64, f64)| Class {
            pods,
            takes: vec![
                (0, [cores / 4.0, gib / 8.0, 0.0]),
                (1, [cores / 2.0, gib / 16.0, 0.0]),
            ],
        };
        let classes: Vec<Class> = pods.iter().map(class).collect();
        let classes: Vec<&Class> = classes.iter().collect();
        search(&[1.0, 1.0], &classes, &mut vec![[0.5, 0.5, 0.0]; 2])
    }

    #[test]
    fn a_pod_takes_its_cpu_and_its_memory_from_one_type() {
        // Either type holds two of these, though three nodes of a mix have the totals of nine.
        assert!((4.95..=5.0).contains(&bound(&[(10, 1.0, 4.0)])));
        // Each of these fills its own type exactly.
        assert!((3.96..4.000_001).contains(&bound(&[(8, 1.0, 2.0), (4, 1.0, 8.0)])));
        assert_eq!(bound(&[]), 0.0);
    }
}
