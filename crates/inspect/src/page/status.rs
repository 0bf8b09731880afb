//! What a running controller sees and has done.

use minijinja::{Value, context};
use plimsoll_model::{KeepReason, PastDecision, Problem, Time};
use plimsoll_planner::Report;
use serde::Serialize;

use super::{Axis, Chart, Point, render};
use crate::{
    Costs, Replacement,
    cost::percent,
    group::{backoff_text, standing},
    history::passed_over,
    text::{dollars, few, joined},
};

#[derive(Serialize)]
pub struct StatusPage<'a> {
    pub now: Time,
    /// Such as `leader`.
    pub role: &'a str,
    /// Why the health check fails, if it does.
    pub unhealthy: Option<String>,
    /// `None` on a standby and before the first decision.
    pub report: Option<&'a Report>,
    pub problems: Vec<Problem>,
    /// Oldest first, like `decisions`.
    pub history: Vec<Point>,
    pub decisions: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    pub at: Time,
    pub text: String,
}

/// The page, with what [`StatusPage`] has no field for.
#[derive(Serialize)]
#[non_exhaustive]
pub struct FullStatus<'a> {
    #[serde(flatten)]
    pub page: &'a StatusPage<'a>,
    pub cost: Option<&'a Costs>,
    pub replacements: &'a [Replacement],
    /// Scale-ups and removals, those of earlier leaders too, oldest first.
    pub scaling: Vec<PastDecision>,
}

impl StatusPage<'_> {
    pub fn html(&self) -> String {
        FullStatus::new(self).html()
    }
}

impl<'a> FullStatus<'a> {
    pub fn new(page: &'a StatusPage<'a>) -> Self {
        Self {
            page,
            cost: None,
            replacements: &[],
            scaling: Vec::new(),
        }
    }

    pub fn html(&self) -> String {
        let page = self.page;
        let until_now = page.history.last().map(|last| Point {
            at: page.now,
            ..*last
        });
        let points: Vec<_> = page.history.iter().copied().chain(until_now).collect();
        let start = points.first().map_or(page.now, |first| first.at);
        let values = context! {
            now => page.now.to_string(),
            role => page.role,
            unhealthy => page.unhealthy,
            chart => Chart::of_counts(&points, Axis::TimeOfDay(start)),
            report => page.report.map(|report| self.report(report)),
            cost => self.cost.map(spending),
            replacements => self.replacements.iter().map(replacement).collect::<Vec<_>>(),
            problems => self.problems(),
            decisions => self.decisions(),
        };
        render("status.html", values)
    }

    fn problems(&self) -> Vec<[&str; 3]> {
        let groups = self.page.report.iter().flat_map(|report| &report.groups);
        let of_groups =
            groups.flat_map(|group| group.problems.iter().map(|it| (group.id.as_str(), it)));
        let general = self.page.problems.iter().map(|it| ("all groups", it));
        (general.chain(of_groups))
            .map(|(place, problem)| [place, &problem.message, &problem.fix])
            .collect()
    }

    /// Newest first.
    fn decisions(&self) -> Vec<(String, &str, Vec<String>)> {
        let is_scaling = |entry: &Entry| {
            self.scaling
                .iter()
                .any(|it| it.at == entry.at && it.text == entry.text)
        };
        let others = self
            .page
            .decisions
            .iter()
            .filter(|entry| !is_scaling(entry));
        let mut all: Vec<_> = (others.map(|it| (it.at, &it.text, Vec::new())))
            .chain(
                self.scaling
                    .iter()
                    .map(|it| (it.at, &it.text, passed_over(it))),
            )
            .collect();
        all.sort_by_key(|(at, ..)| *at);
        let newest_first = all.into_iter().rev();
        newest_first
            .map(|(at, text, passed)| (at.to_string(), text.as_str(), passed))
            .collect()
    }

    fn report(&self, report: &Report) -> Value {
        let groups = report.groups.iter().map(|group| {
            let mut costs = self.cost.iter().flat_map(|costs| &costs.groups);
            let cost = costs.find(|it| it.group == group.id && it.unpriced_nodes < it.nodes);
            [
                group.id.to_string(),
                group.desired.to_string(),
                format!("{} to {}", group.min, group.max),
                standing(group),
                cost.map(|it| dollars(it.hourly_cost)).unwrap_or_default(),
                cost.map(|it| percent(it.unrequested, it.hourly_cost))
                    .unwrap_or_default(),
                joined(group.backoffs.iter().map(backoff_text)),
            ]
        });
        let mut waiting: Vec<_> = report.waiting.iter().collect();
        waiting.sort_by_key(|waiting| !waiting.reason.is_stuck());
        let waiting = waiting
            .iter()
            .map(|it| [few(&it.pods), it.reason.to_string()]);
        // Most nodes are simply busy, and one row says so for all of them.
        let (busy, others): (Vec<_>, Vec<_>) =
            (report.kept.iter()).partition(|(_, it)| matches!(it, KeepReason::Busy { .. }));
        let busy: Vec<_> = busy.into_iter().map(|(node, _)| node).collect();
        let why = "requests are above the utilization threshold";
        let busy = (!busy.is_empty()).then(|| [few(&busy), why.into(), String::new()]);
        let others = (others.into_iter()).map(|(node, it)| {
            [
                node.to_string(),
                it.to_string(),
                it.fix().unwrap_or_default(),
            ]
        });
        context! {
            groups => groups.collect::<Vec<_>>(),
            waiting => waiting.collect::<Vec<_>>(),
            kept => busy.into_iter().chain(others).collect::<Vec<_>>(),
        }
    }
}

fn replacement(due: &Replacement) -> [String; 5] {
    [
        due.group.to_string(),
        few(&due.nodes),
        due.cause_text().into(),
        due.state.clone(),
        due.fix.clone().unwrap_or_default(),
    ]
}

fn spending(costs: &Costs) -> Value {
    let rows = costs.reasons.iter().map(|it| {
        [
            it.summary.clone(),
            it.nodes.len().to_string(),
            dollars(it.hourly_cost),
            few(&it.workloads),
            if it.saving > 0.0 {
                dollars(it.saving)
            } else {
                String::new()
            },
            it.fix.clone().unwrap_or_default(),
        ]
    });
    context! { headline => costs.headline(), rows => rows.collect::<Vec<_>>() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outdated_nodes_have_a_table_of_their_own() {
        let report = Report::default();
        let page = StatusPage {
            now: Time::default(),
            role: "leader",
            unhealthy: None,
            report: Some(&report),
            problems: Vec::new(),
            history: Vec::new(),
            decisions: Vec::new(),
        };
        let mut page = FullStatus::new(&page);
        assert!(!page.html().contains("due for replacement"));
        let replacements = [Replacement {
            group: "workers".into(),
            cause: plimsoll_model::ReplacementCause::Outdated,
            nodes: vec!["n1".into(), "n2".into()],
            state: "not being replaced".into(),
            fix: None,
        }];
        page.replacements = &replacements;
        let row = "<td>workers</td><td>n1, n2</td><td>outdated</td><td>not being replaced</td>";
        assert!(page.html().contains(row), "{}", page.html());
    }

    #[test]
    fn names_and_messages_stay_text() {
        let hostile = r#"<script>alert("x")</script>"#;
        let page = StatusPage {
            now: Time::default(),
            role: hostile,
            unhealthy: Some(hostile.into()),
            report: None,
            problems: Vec::new(),
            history: vec![Point {
                at: Time::default(),
                desired: u32::MAX,
                ready: 0,
                pending: 0,
            }],
            decisions: vec![Entry {
                at: Time::default(),
                text: hostile.into(),
            }],
        };
        let html = page.html();
        assert_eq!(
            html.matches("&lt;script&gt;alert(&quot;x&quot;)").count(),
            3
        );
        assert!(!html.contains("<script") && !html.contains("NaN"));
    }
}
