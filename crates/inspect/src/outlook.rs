//! `plan`: what would happen now.

use std::{collections::BTreeMap, fmt};

use plimsoll_model::{Group, KeepReason, Name, Time, WaitReason};
use plimsoll_planner::{Action, GrowCause, Notice, Waiting};
use serde::Serialize;

use crate::{
    Replacement, Situation, keeper,
    text::{counted, dollars, few},
};

#[doc(alias("Plan", "DryRun"))]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outlook {
    at: Time,
    /// Writes to groups. Marks on nodes and single evictions are left out.
    actions: Vec<Action>,
    /// What each action adds, in US dollars an hour; `None` where that is not known.
    hourly_cost_changes: Vec<Option<f64>>,
    notices: Vec<Notice>,
    waiting: Vec<Waiting>,
    nodes: BTreeMap<Name, KeepReason>,
    replacements: Vec<Replacement>,
}

impl Outlook {
    pub fn of(situation: Situation<'_>) -> Self {
        let Situation {
            plan,
            report,
            groups,
            ..
        } = situation;
        let writes = plan
            .actions
            .iter()
            .filter(|action| action.group().is_some());
        let change = |action: &Action| {
            let group = groups
                .iter()
                .find(|group| Some(&group.id) == action.group())?;
            cost_change(action, group)
        };
        Self {
            at: report.at,
            actions: writes.clone().cloned().collect(),
            hourly_cost_changes: writes.map(change).collect(),
            notices: plan.notices.clone(),
            waiting: report.waiting.clone(),
            nodes: (*report.kept).clone(),
            replacements: Vec::new(),
        }
    }

    /// Adds the nodes that are outdated or due for replacement.
    #[must_use]
    pub fn with_replacements(self, replacements: Vec<Replacement>) -> Self {
        Self {
            replacements,
            ..self
        }
    }
}

fn cost_change(action: &Action, group: &Group) -> Option<f64> {
    match action {
        // On whichever of the group's machines the units cost most.
        Action::Grow(purchase) => (group.launch.machines.iter())
            .filter_map(|it| {
                Some(
                    it.price?.dollars()
                        * f64::from(purchase.growth.units.div_ceil(it.weight.max(1))),
                )
            })
            .reduce(f64::max)
            .map(crate::cost::rounded),
        Action::Terminate(termination)
            if termination.removal == plimsoll_model::Removal::Shrink =>
        {
            let instance = group
                .instances
                .iter()
                .find(|it| it.id == termination.instance)?;
            Some(
                -group
                    .price_of(instance.machine_type.as_ref(), None)?
                    .dollars(),
            )
        }
        _ => None,
    }
}

fn describe((action, change): (&Action, &Option<f64>)) -> Option<String> {
    let price = match *change {
        Some(change) if change < 0.0 => format!(", saving {} an hour", dollars(-change)),
        Some(change) => format!(", adding {} an hour", dollars(change)),
        None => String::new(),
    };
    Some(match action {
        Action::Grow(purchase) => {
            let growth = &purchase.growth;
            let zone = growth
                .zone
                .as_ref()
                .map(|zone| format!(" in {zone}"))
                .unwrap_or_default();
            let purpose = match purchase.cause {
                GrowCause::PendingPods => format!(" for {}", counted(purchase.pods.len(), "pod")),
                GrowCause::ProvisioningRequest => " for a ProvisioningRequest".into(),
                _ => String::new(),
            };
            format!(
                "grow {} from {} to {}{zone}{purpose}{price} ({})",
                growth.group,
                growth.from,
                growth.from + growth.units,
                purchase.why
            )
        }
        Action::Withdraw(withdrawal) => format!(
            "take back {} of {}",
            counted(withdrawal.units as usize, "unfilled unit"),
            withdrawal.group
        ),
        Action::Terminate(termination) => format!(
            "terminate {} of {}{price}",
            termination.instance, termination.group
        ),
        Action::EditNode { .. } | Action::Evict { .. } => return None,
    })
}

/// Nodes by what keeps them.
fn by_keeper<'n>(
    nodes: impl Iterator<Item = (&'n Name, &'n KeepReason)>,
) -> BTreeMap<String, Vec<&'n Name>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    nodes.for_each(|(node, reason)| kinds.entry(keeper::of(reason)).or_default().push(node));
    kinds
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    lines: impl Iterator<Item = String>,
) -> fmt::Result {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        say!(f, "\n{title}:")?;
    }
    lines.try_for_each(|line| say!(f, "  {line}"))
}

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        say!(
            f,
            "{}",
            if self.actions.is_empty() {
                "No group would be resized now."
            } else {
                "Plimsoll would:"
            }
        )?;
        self.actions
            .iter()
            .zip(&self.hourly_cost_changes)
            .filter_map(describe)
            .try_for_each(|line| say!(f, "  {line}"))?;
        let (placed, others): (Vec<_>, Vec<_>) = self
            .waiting
            .iter()
            .partition(|waiting| matches!(waiting.reason, WaitReason::FitsExistingNode { .. }));
        let placed: Vec<_> = placed.iter().flat_map(|waiting| &waiting.pods).collect();
        let placed = (!placed.is_empty())
            .then(|| format!("{}: there is room on existing nodes", few(&placed)));
        section(
            f,
            "Pending pods",
            placed.into_iter().chain(
                others
                    .iter()
                    .map(|waiting| format!("{}: {}", few(&waiting.pods), waiting.reason)),
            ),
        )?;
        let is_listed_below = |reason: &KeepReason| {
            !self.replacements.is_empty() && matches!(reason, KeepReason::DueForReplacement { .. })
        };
        let kinds = by_keeper(self.nodes.iter().filter(|(_, it)| !is_listed_below(it)))
            .into_iter()
            .map(|(keeper, nodes)| match nodes.as_slice() {
                [node] => format!("{node}: {}", self.nodes[node]),
                _ => format!("{} are {keeper}", few(&nodes)),
            });
        section(f, "Nodes", kinds)?;
        let replacements = self.replacements.iter().map(ToString::to_string);
        section(f, "Outdated or due for replacement", replacements)
    }
}
