//! Whether a write would give AZRebalance a reason to terminate an instance.

use plimsoll_model::{Group, Name};

/// More unfilled launches than this are not placed one by one. Desired capacity comes from outside.
const MOST_PLACED: u32 = 10_000;

/// The launches that each of the group's zones holds, of `weight` units each.
fn zone_sizes(group: &Group, weight: u32) -> Vec<u32> {
    let size = |zone: &Name| {
        let there = group.active().filter(|it| it.zone.as_ref() == Some(zone));
        there.map(|it| it.weight.div_ceil(weight)).sum()
    };
    (group.launch.zones.iter().map(|zone| size(&zone.name))).collect()
}

/// Whether AWS would move an instance as soon as no demand is left unfilled.
pub fn is_due_to_rebalance(group: &Group) -> bool {
    let heaviest = group.active().map(|it| it.weight).fold(1, u32::max);
    let sizes = zone_sizes(group, heaviest);
    let spread = sizes.iter().max().zip(sizes.iter().min());
    group.conditions.rebalances_zones && spread.is_some_and(|(most, fewest)| most - fewest > 1)
}

/// Whether launching `units` in `zone` would leave it too far ahead, once AWS has put the
/// unfilled demand in the thinner zones. Demand that `may_land_first` takes this zone in every tie.
pub fn would_unbalance(
    group: &Group,
    zone: &Name,
    (units, weight): (u32, u32),
    may_land_first: bool,
) -> bool {
    let mut sizes = zone_sizes(group, weight);
    let index = group.launch.zones.iter().position(|it| it.name == *zone);
    let Some(index) = index.filter(|_| group.conditions.rebalances_zones) else {
        return false;
    };
    let mut unfilled = group.unfilled().div_ceil(weight);
    if may_land_first {
        for _ in 0..std::mem::take(&mut unfilled).min(MOST_PLACED) {
            let thinnest = (0..sizes.len()).min_by_key(|it| (sizes[*it], *it != index));
            sizes[thinnest.unwrap_or(index)] += 1;
        }
    }
    let level = sizes[index]
        .saturating_add(units.div_ceil(weight))
        .saturating_sub(1);
    let others = sizes
        .iter()
        .enumerate()
        .filter(|(other, _)| *other != index);
    let lacking = others.fold(0, |sum: u32, (_, size)| {
        sum.saturating_add(level.saturating_sub(*size))
    });
    lacking > unfilled
}
