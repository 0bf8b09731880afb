//! Why each of the other groups did not get a scale-up.

use plimsoll_model::{Hindrance, PassedOver};

use super::{View, options::ExpansionOption};
use crate::state::GroupIndex;

/// The nearest rivals come first. `hindrance` is asked about groups that made no offer.
pub(super) fn of(
    view: View<'_, '_>,
    (chosen, options): (&ExpansionOption, &[ExpansionOption]),
    sharing: &[GroupIndex],
    hindrance: impl Fn(GroupIndex) -> Option<Hindrance>,
) -> Vec<PassedOver> {
    let others = (view.state.groups.iter().enumerate())
        .filter(|(index, _)| *index != chosen.group && !sharing.contains(index));
    let mut ranked: Vec<_> = others
        .map(|(index, group)| {
            let (distance, why) = match options.iter().find(|option| option.group == index) {
                Some(option) => lost(option, chosen),
                None => hindered(hindrance(index)),
            };
            let failed = distance == Distance::Failed;
            (distance, PassedOver::new(group.id.clone(), why, failed))
        })
        .collect();
    ranked.sort_by_key(|(distance, _)| *distance);
    ranked.into_iter().map(|(_, passed)| passed).collect()
}

/// What a fallback adds to the reason for its choice.
pub(super) fn note(passed: &[PassedOver]) -> String {
    const NAMED: usize = 3;
    let failed = passed.iter().filter(|it| it.failed);
    let names: Vec<_> = failed.map(|it| it.group.as_str()).collect();
    match names.len() {
        0 => String::new(),
        1..=NAMED => format!("; {} failed to add nodes", names.join(", ")),
        all => format!(
            "; {} and {} more failed to add nodes",
            names[..NAMED].join(", "),
            all - NAMED
        ),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Failed,
    Offered,
    Held,
    Unfit,
}

fn lost(option: &ExpansionOption, chosen: &ExpansionOption) -> (Distance, String) {
    if option.rank.failed > chosen.rank.failed {
        return (
            Distance::Failed,
            "it failed to add nodes while these pods waited".into(),
        );
    }
    let offer = &option.offer;
    let plural = |count: u32| if count == 1 { "" } else { "s" };
    let price = offer.price.map(|each| {
        format!(
            " at ${:.2} an hour",
            each.dollars() * f64::from(offer.nodes)
        )
    });
    let why = match option.rank == chosen.rank {
        true => "the expander preferred another",
        false => "another was surer to help",
    };
    let text = format!(
        "it offered {} node{} for {} pod{}{}, and {why}",
        offer.nodes,
        plural(offer.nodes),
        offer.pods,
        plural(offer.pods),
        price.unwrap_or_default()
    );
    (Distance::Offered, text)
}

fn hindered(hindrance: Option<Hindrance>) -> (Distance, String) {
    let distance = match hindrance {
        Some(Hindrance::BackedOff { .. } | Hindrance::Unfilled { .. }) => Distance::Failed,
        Some(Hindrance::Unfit { .. }) => Distance::Unfit,
        _ => Distance::Held,
    };
    let why = hindrance.map_or("it could take no more pods in this decision".into(), |it| {
        it.to_string()
    });
    (distance, why)
}
