//! `doctor`: what is wrong with the groups, permissions and flags, each with its fix.

use std::{collections::BTreeMap, fmt};

use plimsoll_expanders::{Expander, Priorities};
use plimsoll_model::{GroupDetails, GroupId, Problem, Setback, Severity, Test, ZoneChoice};
use plimsoll_planner::GroupReport;
use serde::Serialize;

use crate::{
    Situation,
    evidence::setback_fix,
    foreign,
    group::backoff_text,
    text::{counted, few, field},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub group: Option<GroupId>,
    #[serde(flatten)]
    pub problem: Problem,
}

fn problem(
    severity: Severity,
    code: &'static str,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Problem {
    Problem {
        severity,
        code,
        message: message.into(),
        fix: fix.into(),
    }
}

impl Diagnosis {
    /// Adds problems that belong to no one group.
    pub fn add(&mut self, problems: impl IntoIterator<Item = Problem>) {
        problems
            .into_iter()
            .for_each(|problem| self.note(None, problem));
    }

    /// Adds what one decision shows.
    pub fn examine(&mut self, situation: Situation<'_>) {
        self.examine_with(situation, &BTreeMap::new());
    }

    /// The same, with what else the provider knows of the groups.
    pub fn examine_with(
        &mut self,
        situation: Situation<'_>,
        details: &BTreeMap<GroupId, GroupDetails>,
    ) {
        for (group, problem) in foreign::groups(situation, details) {
            self.note(Some(group), problem);
        }
        if situation.groups.is_empty() {
            let fix = "compare --nodes and --node-group-auto-discovery with the groups' names and tags, and check the region";
            self.add([problem(
                Severity::Error,
                "no-groups",
                "no node group was found",
                fix,
            )]);
        }
        if !situation.report.healthy {
            let message = format!(
                "{} are unready, so nothing is scaled",
                counted(situation.report.counts.unready as usize, "node")
            );
            self.add([problem(
                Severity::Error,
                "cluster-unhealthy",
                message,
                "fix or remove them, or raise --max-total-unready-percentage",
            )]);
        }
        self.add(priority_problems(situation));
        for group in &situation.report.groups {
            let problems = group
                .problems
                .iter()
                .cloned()
                .chain(delivery_problems(group))
                .chain(zonal_volumes(situation, group));
            problems.for_each(|problem| self.note(Some(group.id.clone()), problem));
        }
    }

    fn note(&mut self, group: Option<GroupId>, problem: Problem) {
        let finding = Finding { group, problem };
        if !self.findings.contains(&finding) {
            let after_the_worse = self
                .findings
                .partition_point(|known| known.problem.severity >= finding.problem.severity);
            self.findings.insert(after_the_worse, finding);
        }
    }

    /// Errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn errors(&self) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.problem.severity == Severity::Error)
            .count()
    }
}

fn priority_problems(situation: Situation<'_>) -> Vec<Problem> {
    let (grow, ids) = (&situation.settings.grow, || {
        situation.groups.iter().map(|group| &group.id)
    });
    if !grow.expanders.contains(&Expander::Priority) {
        return Vec::new();
    }
    let key = &grow.priority_config_map;
    let text = situation
        .cluster
        .config_maps
        .get(key)
        .and_then(|data| data.get("priorities"));
    let priorities = match text
        .ok_or_else(|| "it or its key `priorities` is missing".into())
        .and_then(|text| Priorities::parse(text).map_err(|error| error.to_string()))
    {
        Ok(priorities) => priorities,
        Err(why) => {
            let fix = r#"give it a key `priorities` such as {20: [".*spot.*"], 10: [".*"]}"#;
            return vec![problem(
                Severity::Error,
                "priorities-unusable",
                format!("the priority expander cannot use ConfigMap {key}: {why}"),
                fix,
            )];
        }
    };
    let idle = priorities
        .unmatched(ids())
        .into_iter()
        .map(|(priority, pattern)| {
            problem(
                Severity::Warning,
                "priority-matches-nothing",
                format!("the pattern {pattern:?} of priority {priority} matches no group"),
                "patterns are matched against group names; correct or remove it",
            )
        });
    let unranked = ids().filter(|id| priorities.of(id).is_none()).map(|id| {
        problem(
            Severity::Warning,
            "group-without-priority",
            format!("no priority matches {id}, so it is chosen only when no ranked group can help"),
            r#"add a lowest priority with the pattern ".*""#,
        )
    });
    idle.chain(unranked).collect()
}

fn delivery_problems(group: &GroupReport) -> Vec<Problem> {
    let backoffs = group.backoffs.iter().map(|backoff| {
        let severity = if backoff.cause == Setback::NotRegistering {
            Severity::Error
        } else {
            Severity::Warning
        };
        problem(
            severity,
            "scale-up-failed",
            backoff_text(backoff),
            setback_fix(&backoff.cause),
        )
    });
    let unfilled = (group.unfilled > 0).then(|| {
        let message = format!("{} of its {} desired have not launched, and it is not grown until they do", group.unfilled, group.desired);
        problem(Severity::Warning, "unfilled-demand", message, "wait, or fix the cause; lowering desired capacity by hand can terminate a busy node if a launch lands at that moment")
    });
    backoffs.chain(unfilled).collect()
}

fn zonal_volumes(situation: Situation<'_>, report: &GroupReport) -> Option<Problem> {
    let group = situation
        .groups
        .iter()
        .find(|group| group.id == report.id)?;
    let zones = Some(&group.launch.zones)
        .filter(|zones| zones.len() > 1 && group.zone_choice == ZoneChoice::Balanced)?;
    let names_a_zone = |test: &Test| matches!(test, Test::In(values) if zones.iter().any(|zone| values.contains(&zone.name)));
    let is_zonal = |volume: &&plimsoll_model::Volume| {
        let terms = volume.affinity.iter().flat_map(|selector| &selector.0);
        terms
            .flat_map(|term| &term.labels.0)
            .any(|requirement| names_a_zone(&requirement.test))
    };
    let count = situation.cluster.volumes.values().filter(is_zonal).count();
    let message = format!(
        "it spans {} zones and the cloud picks among them, so reaching the zone of a volume ({count} are zonal) may take extra nodes",
        zones.len()
    );
    (count > 0).then(|| {
        problem(
            Severity::Warning,
            "zonal-volumes",
            message,
            "use one group for each zone, or let Plimsoll name the zone",
        )
    })
}

/// One problem, and the groups that have it.
type Case<'a> = (&'a Problem, Vec<&'a GroupId>);

fn sentence((problem, groups): &Case<'_>) -> String {
    match groups.len() {
        0 => problem.message.clone(),
        1 => format!("group {}: {}", groups[0], problem.message),
        _ => format!("groups {}: {}", few(groups), problem.message),
    }
}

fn write_kind(f: &mut fmt::Formatter<'_>, cases: &[Case<'_>]) -> fmt::Result {
    const SHOWN: usize = 5;
    let first = cases[0].0;
    let severity = match first.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    if cases.len() <= 2 {
        return cases.iter().try_for_each(|case| {
            say!(f, "{severity}: {}", sentence(case))?;
            field(f, "fix", Some(&case.0.fix))
        });
    }
    let count: usize = cases.iter().map(|(_, groups)| groups.len().max(1)).sum();
    say!(f, "{severity}: {count} findings of the kind {}", first.code)?;
    let one_fix = cases.iter().all(|(problem, _)| problem.fix == first.fix);
    for case in cases.iter().take(SHOWN) {
        say!(f, "  {}", sentence(case))?;
        if !one_fix {
            say!(f, "    fix:  {}", case.0.fix)?;
        }
    }
    if cases.len() > SHOWN {
        say!(f, "  and {} more, which -o json lists", cases.len() - SHOWN)?;
    }
    field(f, "fix", one_fix.then_some(&first.fix))
}

impl fmt::Display for Diagnosis {
    /// Findings of one kind come together, and the groups that share one are named once.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kinds: Vec<Vec<Case<'_>>> = Vec::new();
        for Finding { group, problem } in &self.findings {
            let is_alike =
                |other: &Problem| (other.severity, other.code) == (problem.severity, problem.code);
            let Some(cases) = kinds.iter_mut().find(|cases| is_alike(cases[0].0)) else {
                kinds.push(vec![(problem, Vec::from_iter(group))]);
                continue;
            };
            match cases.iter_mut().find(|(known, _)| *known == problem) {
                Some((_, groups)) => groups.extend(group),
                None => cases.push((problem, Vec::from_iter(group))),
            }
        }
        kinds.iter().try_for_each(|cases| write_kind(f, cases))?;
        say!(
            f,
            "{}, {}.",
            counted(self.errors(), "error"),
            counted(self.findings.len() - self.errors(), "warning")
        )
    }
}
