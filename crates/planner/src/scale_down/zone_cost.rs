//! Telling the operator what the empty nodes cost that only zone balance keeps.

use std::collections::BTreeMap;

use plimsoll_model::{GroupId, KeepReason, Problem, Severity};

use super::{Scan, View};
use crate::member;

pub(super) fn problems(view: View<'_, '_>, scan: &Scan<'_, '_>) -> Vec<(GroupId, Problem)> {
    let mut prices = BTreeMap::<_, Vec<_>>::new();
    for (node, reason) in &scan.reasons {
        if let KeepReason::ZoneBalance { .. } = reason
            && let Some(managed) = view.state.nodes.get(node)
            && member::is_empty(scan.sim, managed.id)
        {
            let price = view.state.groups[managed.group_index].price_of_node(view.ctx, &managed);
            let millionths = price.map(|price| price.0 as f64);
            prices
                .entry(&managed.group.id)
                .or_default()
                .push(millionths);
        }
    }
    let problem = |prices: Vec<Option<f64>>| {
        let nodes = match prices.len() {
            1 => "1 empty node stays".to_owned(),
            count => format!("{count} empty nodes stay"),
        };
        let total: Option<f64> = prices.into_iter().sum();
        let cost = total.map(|total| format!(", at about ${:.2} a day", total * 24.0 / 1e6));
        Problem {
            severity: Severity::Warning,
            code: "zone-balance-keeps-nodes",
            message: format!(
                "{nodes} only so that the cloud does not terminate a busy one to even out zones{}",
                cost.unwrap_or_default()
            ),
            fix: "suspend zone rebalancing (AZRebalance) in the group, or use one group for each zone".into(),
        }
    };
    (prices.into_iter())
        .map(|(group, prices)| (group.clone(), problem(prices)))
        .collect()
}
