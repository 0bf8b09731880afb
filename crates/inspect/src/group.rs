//! `explain group`: its next node fact by fact, what is in flight, and any backoff.

use std::{collections::BTreeMap, fmt};

use plimsoll_model::{GroupDetails, GroupId, Name, Source, Template, Time};
use plimsoll_planner::{GroupReport, LearnedFact};
use serde::Serialize;

use crate::{
    NotFound, Situation,
    evidence::setback_fix,
    text::{amount, dollars, field, joined},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupExplanation {
    #[serde(flatten)]
    report: GroupReport,
    machine_types: Vec<Name>,
    /// In US dollars, by machine type.
    hourly_prices: BTreeMap<Name, f64>,
    price_sources: BTreeMap<Name, &'static str>,
    learned: Vec<LearnedFact>,
    #[serde(skip)]
    at: Time,
}

type Row = (&'static str, String, Source);

impl GroupExplanation {
    pub fn of(situation: Situation<'_>, id: &GroupId) -> Result<Self, NotFound> {
        let reports = &situation.report.groups;
        let report = reports
            .iter()
            .find(|group| group.id == *id)
            .ok_or_else(|| NotFound::among("group", id, reports.iter().map(|group| &group.id)))?;
        let machines = situation
            .groups
            .iter()
            .filter(|group| group.id == *id)
            .flat_map(|group| &group.launch.machines);
        Ok(Self {
            report: report.clone(),
            hourly_prices: (machines.clone())
                .filter_map(|it| Some((it.machine_type.clone(), it.price?.dollars())))
                .collect(),
            machine_types: machines
                .map(|machine| machine.machine_type.clone())
                .collect(),
            price_sources: BTreeMap::new(),
            learned: Vec::new(),
            at: situation.report.at,
        })
    }

    /// Adds the evidence behind what real nodes have shown.
    #[must_use]
    pub fn with_learned(self, learned: Vec<LearnedFact>) -> Self {
        Self { learned, ..self }
    }

    /// Adds where each price comes from.
    #[must_use]
    pub fn with_details(self, details: Option<&GroupDetails>) -> Self {
        Self {
            price_sources: details
                .map(|it| it.price_sources.clone())
                .unwrap_or_default(),
            ..self
        }
    }

    /// One line for each source.
    fn write_prices(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for (name, price) in &self.hourly_prices {
            let priced = match self.machine_types.len() {
                1 => dollars(*price),
                _ => format!("{name} {}", dollars(*price)),
            };
            let source = self.price_sources.get(name);
            by_source.entry(source).or_default().push(priced);
        }
        by_source.into_iter().try_for_each(|(source, prices)| {
            let source = source.map(|it| format!(", from {it}")).unwrap_or_default();
            field(
                f,
                "price",
                Some(format!("{} an hour{source}", joined(prices))),
            )
        })
    }

    fn write_learned(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for facts in self
            .learned
            .chunk_by(|a, b| a.machine_type == b.machine_type)
        {
            say!(f, "\nLearned from real {} nodes:", facts[0].machine_type)?;
            let texts: Vec<String> = facts.iter().map(fact_text).collect();
            let width = texts.iter().map(String::len).max().unwrap_or(0).min(60);
            for (fact, text) in facts.iter().zip(texts) {
                let nodes = match fact.nodes {
                    None => "nodes not counted".into(),
                    Some(1) => "1 node".into(),
                    Some(nodes) => format!("{nodes} nodes"),
                };
                let test = match fact.next_test {
                    None => "needs no test".into(),
                    Some(due) if due <= self.at => {
                        "tested as soon as it keeps a pod waiting".into()
                    }
                    Some(due) => format!("tested from {due} if it keeps a pod waiting"),
                };
                say!(f, "  {:<12}{text:<width$}  {nodes}; {test}", fact.kind)?;
            }
        }
        Ok(())
    }

    /// What all zones share comes first, and once.
    fn write_templates(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zones: Vec<Vec<Row>> = self
            .report
            .templates
            .iter()
            .map(|zone| rows(&zone.template))
            .collect();
        let Some(first) = zones.first() else {
            return say!(f, "\nIts next node cannot be predicted.");
        };
        let shared: Vec<&Row> = first
            .iter()
            .filter(|row| zones.iter().all(|zone| zone.contains(row)))
            .collect();
        let width = zones
            .iter()
            .flatten()
            .map(|(_, fact, _)| fact.len())
            .max()
            .unwrap_or(0)
            .min(60);
        let write = |f: &mut fmt::Formatter<'_>, (kind, fact, source): &Row| {
            say!(f, "  {kind:<12}{fact:<width$}  from {source}")
        };
        say!(f, "\nIts next node:")?;
        shared.iter().try_for_each(|row| write(f, row))?;
        for (zone, rows) in self
            .report
            .templates
            .iter()
            .zip(&zones)
            .filter(|_| zones.len() > 1)
        {
            say!(f, "In {}:", zone.zone.clone().unwrap_or_default())?;
            rows.iter()
                .filter(|row| !shared.contains(row))
                .try_for_each(|row| write(f, row))?;
        }
        Ok(())
    }
}

fn fact_text(fact: &LearnedFact) -> String {
    let name = &fact.name;
    match (&fact.value, fact.kind) {
        (None, _) => format!("no {name}"),
        (Some(value), "allocatable") => {
            let readable = value.parse().map(|quantity| amount(name, quantity));
            format!("{name}: {}", readable.as_ref().unwrap_or(value))
        }
        (Some(value), _) => format!("{name}={value}"),
    }
}

fn rows(template: &Template) -> Vec<Row> {
    let allocatable = template.allocatable.0.iter().map(|(resource, fact)| {
        (
            "allocatable",
            format!("{resource}: {}", amount(resource, fact.value)),
            fact.source,
        )
    });
    let volumes = template
        .attach_limits
        .0
        .iter()
        .map(|(driver, fact)| ("volumes", format!("{driver}: {}", fact.value), fact.source));
    let taints = template
        .taints
        .iter()
        .map(|fact| ("taint", fact.value.to_string(), fact.source));
    let labels = template
        .labels
        .0
        .iter()
        .map(|(key, fact)| ("label", format!("{key}={}", fact.value), fact.source));
    allocatable
        .chain(volumes)
        .chain(taints)
        .chain(labels)
        .collect()
}

/// The counts that are not zero, such as `3 ready, 2 arriving`.
pub(crate) fn standing(group: &GroupReport) -> String {
    let counts = group.counts;
    let others = [
        (group.arriving, "arriving"),
        (group.unfilled, "unfilled"),
        (counts.unready, "unready"),
        (counts.long_unregistered, "not registering"),
        (counts.being_deleted, "leaving"),
        (counts.suspended, "set aside"),
    ];
    joined(
        [(counts.ready, "ready")]
            .into_iter()
            .chain(others.into_iter().filter(|(count, _)| *count > 0))
            .map(|(count, state)| format!("{count} {state}")),
    )
}

pub(crate) fn backoff_text(backoff: &plimsoll_planner::BackoffReport) -> String {
    let zone = backoff
        .zone
        .as_ref()
        .map(|zone| format!(" in {zone}"))
        .unwrap_or_default();
    format!("not grown{zone} until {}: {}", backoff.until, backoff.cause)
}

impl fmt::Display for GroupExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = &self.report;
        say!(
            f,
            "Group {}: {} desired, between {} and {}; {}.",
            group.id,
            group.desired,
            group.min,
            group.max,
            standing(group)
        )?;
        field(
            f,
            "types",
            Some(joined(&self.machine_types)).filter(|types| !types.is_empty()),
        )?;
        self.write_prices(f)?;
        for backoff in &group.backoffs {
            field(f, "held", Some(backoff_text(backoff)))?;
            field(f, "fix", Some(setback_fix(&backoff.cause)))?;
        }
        for problem in &group.problems {
            field(f, "note", Some(&problem.message))?;
            field(f, "fix", Some(&problem.fix))?;
        }
        self.write_templates(f)?;
        self.write_learned(f)
    }
}
