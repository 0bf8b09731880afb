//! The least that nodes for the present pods could cost an hour.
//!
//! It is a linear program: buy fractions of nodes so that, for each set of node types, those hold
//! what the pods ask for that can run on no others.

use std::collections::{BTreeMap, HashMap};

use plimsoll_model::{Interned, Name, Node, PodSpec, Resources, keys};

use crate::history::TemplateNode;

/// Places in the list of node types.
type Types = Vec<usize>;

pub(super) struct LowerBound {
    /// Each with its hourly price.
    types: Vec<(Node, f64)>,
    types_for: HashMap<Interned<PodSpec>, Types>,
    requested: BTreeMap<Types, Resources>,
    hourly: f64,
}

impl LowerBound {
    pub fn new<'t>(nodes: impl Iterator<Item = &'t TemplateNode>) -> Self {
        Self {
            types: nodes.map(|it| (it.node.clone(), it.hourly_price)).collect(),
            types_for: HashMap::new(),
            requested: BTreeMap::new(),
            hourly: 0.0,
        }
    }

    /// The bound once these pods have come (1) or gone (-1).
    pub fn after(&mut self, changes: Vec<(Interned<PodSpec>, i32)>) -> f64 {
        if changes.is_empty() {
            return self.hourly;
        }
        for (spec, count) in changes {
            let holds = |node: &Node| {
                spec.selects(node)
                    && spec.untolerated(&node.taints).is_none()
                    && (spec.requests.iter()).all(|(name, it)| it <= node.allocatable.get(name))
            };
            let types = self.types_for.entry(spec.clone()).or_insert_with(|| {
                (0..self.types.len())
                    .filter(|it| holds(&self.types[*it].0))
                    .collect()
            });
            // A pod that no group can hold makes nobody buy anything.
            if !types.is_empty() {
                let requested = self.requested.entry(types.clone()).or_default();
                requested.add_times(&spec.requests, count.into());
            }
        }
        (self.requested).retain(|_, it| it.iter().any(|(_, amount)| !amount.is_zero()));
        let prices: Vec<f64> = self.types.iter().map(|(_, price)| *price).collect();
        self.hourly = cheapest_cover(&prices, &self.needs());
        self.hourly
    }

    /// For each need, the share of it that one node of each type meets.
    fn needs(&self) -> Vec<Vec<f64>> {
        let counts =
            |name: &Name| name == keys::CPU || name == keys::MEMORY || keys::is_accelerator(name);
        let mut any: Types = self.requested.keys().flatten().copied().collect();
        any.sort();
        any.dedup();
        let mut needs = Vec::new();
        for types in self.requested.keys().chain([&any]) {
            let mut total = Resources::default();
            for (others, requested) in &self.requested {
                if others.iter().all(|it| types.contains(it)) {
                    total.add(requested);
                }
            }
            for (name, amount) in total
                .iter()
                .filter(|(name, it)| counts(name) && !it.is_zero())
            {
                let mut shares = vec![0.0; self.types.len()];
                for &place in types {
                    shares[place] = self.types[place].0.allocatable.get(name).millis() as f64
                        / amount.millis() as f64;
                }
                needs.push(shares);
            }
        }
        needs
    }
}

/// Solves the dual by the simplex method: put the highest values on the needs at which no node is
/// worth more than its price. Every step on the way is a lower bound too.
fn cheapest_cover(prices: &[f64], needs: &[Vec<f64>]) -> f64 {
    const TINY: f64 = 1e-12;
    let last = needs.len() + prices.len();
    let row = |(place, price): (usize, &f64)| -> Vec<f64> {
        let slack = (0..prices.len()).map(|it| f64::from(it == place));
        (needs
            .iter()
            .map(|it| it[place])
            .chain(slack)
            .chain([*price]))
        .collect()
    };
    let mut rows: Vec<_> = prices.iter().enumerate().map(row).collect();
    let mut gains: Vec<f64> = (0..=last).map(|it| f64::from(it < needs.len())).collect();
    for _ in 0..10 * last {
        let Some(column) = (0..last).find(|it| gains[*it] > TINY) else {
            break;
        };
        let ratio = |place: &usize| rows[*place][last] / rows[*place][column];
        let bounding = (0..rows.len()).filter(|it| rows[*it][column] > TINY);
        let Some(place) = bounding.min_by(|a, b| ratio(a).total_cmp(&ratio(b))) else {
            break;
        };
        let pivot: Vec<f64> = rows[place]
            .iter()
            .map(|it| it / rows[place][column])
            .collect();
        for row in rows.iter_mut().chain([&mut gains]) {
            let factor = row[column];
            (row.iter_mut().zip(&pivot)).for_each(|(it, by)| *it -= factor * by);
        }
        rows[place] = pivot;
    }
    0.0 - gains[last]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mix_of_two_types_can_beat_either() {
        // 10 cores and 40 GiB, from nodes of 4 cores and 8 GiB at $1, or 2 cores and 16 GiB at $1.
        let needs = [vec![0.4, 0.2], vec![0.2, 0.4]];
        assert!((cheapest_cover(&[1.0, 1.0], &needs) - 10.0 / 3.0).abs() < 1e-9);
        // At $3 the second is of no use, and five of the first are needed for their memory.
        assert!((cheapest_cover(&[1.0, 3.0], &needs) - 5.0).abs() < 1e-9);
        assert_eq!(cheapest_cover(&[1.0], &[]), 0.0);
    }
}
