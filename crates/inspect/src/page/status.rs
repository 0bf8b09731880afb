//! What a running controller sees and has done.

use plimsoll_model::{KeepReason, Problem, Time};
use plimsoll_planner::Report;
use serde::Serialize;

use super::{Axis, Html, Point, chart};
use crate::{
    group::{backoff_text, standing},
    outlook::by_code,
    text::{few, joined},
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

impl StatusPage<'_> {
    pub fn html(&self) -> String {
        let mut html = Html::open("Plimsoll", Some(10));
        html.markup("<p>").badge(
            self.unhealthy.as_deref().unwrap_or("healthy"),
            self.unhealthy.is_none(),
        );
        html.text(format!(" {}, as of {}", self.role, self.now))
            .markup("</p>");
        let until_now = self.history.last().map(|last| Point {
            at: self.now,
            ..*last
        });
        chart::draw(
            &mut html,
            &self
                .history
                .iter()
                .copied()
                .chain(until_now)
                .collect::<Vec<_>>(),
            Axis::TimeOfDay,
        );
        let of_groups = self
            .report
            .iter()
            .flat_map(|report| &report.groups)
            .flat_map(|group| {
                group
                    .problems
                    .iter()
                    .map(|problem| (group.id.to_string(), problem))
            });
        let mut problems = self
            .problems
            .iter()
            .map(|problem| ("all groups".into(), problem))
            .chain(of_groups)
            .peekable();
        match self.report {
            Some(report) => write_report(&mut html, report),
            None => {
                html.tagged(
                    "p",
                    "This replica has made no decision. Only the leader does.",
                );
            }
        }
        if problems.peek().is_some() {
            html.table(
                "Problems",
                ["Where", "What", "Fix"],
                problems
                    .map(|(place, problem)| [place, problem.message.clone(), problem.fix.clone()]),
            );
        }
        html.table(
            "Recent decisions",
            ["When", "What"],
            self.decisions
                .iter()
                .rev()
                .map(|entry| [entry.at.to_string(), entry.text.clone()]),
        );
        html.close()
    }
}

fn write_report(html: &mut Html, report: &Report) {
    let groups = report.groups.iter().map(|group| {
        let bounds = format!("{} to {}", group.min, group.max);
        [
            group.id.to_string(),
            group.desired.to_string(),
            bounds,
            standing(group),
            joined(group.backoffs.iter().map(backoff_text)),
        ]
    });
    html.table(
        "Groups",
        ["Group", "Desired", "Bounds", "Nodes", "Backoff"],
        groups,
    );
    let mut waiting: Vec<_> = report.waiting.iter().collect();
    waiting.sort_by_key(|waiting| !waiting.reason.is_stuck());
    html.table(
        "Waiting pods",
        ["Pods", "Why"],
        waiting
            .into_iter()
            .map(|waiting| [few(&waiting.pods), waiting.reason.to_string()]),
    );

    // Most nodes are simply busy, and one row says so for all of them.
    let is_busy = |reason: &KeepReason| matches!(reason, KeepReason::Busy { .. });
    let single = report
        .kept
        .iter()
        .filter(|(_, reason)| !is_busy(reason))
        .map(|(node, reason)| {
            [
                node.to_string(),
                reason.to_string(),
                reason.fix().unwrap_or_default(),
            ]
        });
    let busy = by_code(&report.kept)
        .into_values()
        .filter(|nodes| is_busy(&report.kept[nodes[0]]));
    let busy = busy.map(|nodes| {
        [
            few(&nodes),
            "requests are above the utilization threshold".into(),
            String::new(),
        ]
    });
    html.table(
        "Kept nodes",
        ["Nodes", "Why", "To let it go"],
        busy.chain(single),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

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
            html.matches("&#60;script&#62;alert(&#34;x&#34;)").count(),
            3
        );
        assert!(!html.contains("<script") && !html.contains("NaN"));
    }
}
