//! While every new node is born hurt, few are bought as spares, and only after doubling waits.

use std::collections::BTreeMap;

use plimsoll_model::Time;

use super::{
    COSTS_LITTLE, Context, Findings, Invariant, Promise,
    demand::{Demand, wanted_spares},
    waste::{MORE, bought, waits_in},
};
use crate::history::Event;

/// When each group was grown for no pod, since it last launched a sound node.
#[derive(Default)]
pub(super) struct Spares(BTreeMap<String, Vec<Time>>);

impl Invariant for Spares {
    fn consider(&mut self, event: &Event, context: &Context<'_>, findings: &mut Findings) {
        if let Event::TemplateNodes { group, .. } = event {
            self.0.remove(group);
        }
        let Some((group, _)) = context.purchase(event) else {
            return;
        };
        let wanted = wanted_spares(group, context);
        if wanted == 0 || Demand::new(context, context.slack()).pods().count() > 0 {
            return;
        }
        let purchases = self.0.entry(group.into()).or_default();
        purchases.retain(|at| *at > context.interrupted);
        let began = purchases.first().copied().unwrap_or(context.now);
        let joined = || {
            let lives = bought(group, began, context).map(|node| context.life(node));
            lives.filter(|life| life.registered.is_some())
        };
        if joined().any(|life| life.hurt.is_none_or(|(_, at)| Some(at) > life.registered)) {
            purchases.clear();
        }
        let wasted = joined().filter(|it| it.ordered.is_some_and(|at| purchases.contains(&at)));
        let wasted = wasted.count() as u32;
        if wasted > wanted + MORE * (1 + waits_in(context.since(began), context)) {
            let message = format!(
                "it bought another spare node of {group}, though the last {wasted} were useless {COSTS_LITTLE}"
            );
            findings.accuse(context.now, (Promise::BuysWhatHelps, message));
            purchases.clear();
        }
        purchases.push(context.now);
    }
}
