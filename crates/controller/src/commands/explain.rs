//! `plimsoll explain`.

use std::{fmt::Display, process::ExitCode};

use clap::ValueEnum;
use plimsoll_inspect::{
    Finder, GroupExplanation, InstanceExplanation, NodeExplanation, NotFound, PodExplanation,
    Recalled, Subject,
};
use plimsoll_model::PastDecision;
use serde::Serialize;

use super::sources::{Decided, Sources};
use crate::{
    error::Error,
    output::{self, Format},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// `pod`, `node`, `group`, or a workload's kind; also `KIND/NAME`, or only a name.
    /// Without it, the recent decisions
    kind: Option<String>,
    /// A pod or workload as NAME or NAMESPACE/NAME; a node or its instance's id; a group or its
    /// managed node group's name
    name: Option<String>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
enum Kind {
    #[value(aliases = ["pods", "po", "workload"])]
    Pod,
    #[value(aliases = ["nodes", "no", "instance"])]
    Node,
    #[value(aliases = ["groups", "nodegroup", "asg"])]
    Group,
    #[value(aliases = ["deployments", "deploy"])]
    Deployment,
    #[value(aliases = ["statefulsets", "sts"])]
    StatefulSet,
    #[value(aliases = ["replicasets", "rs"])]
    ReplicaSet,
    #[value(aliases = ["daemonsets", "ds"])]
    DaemonSet,
    #[value(alias = "jobs")]
    Job,
    #[value(aliases = ["cronjobs", "cj"])]
    CronJob,
}

impl Args {
    /// `None` asks for the recent decisions.
    fn asked(&self) -> Result<Option<(Option<Kind>, &str)>, Error> {
        let kind = |word: &str| {
            Kind::from_str(
                word.trim_end_matches(".apps").trim_end_matches(".batch"),
                true,
            )
            .ok()
        };
        match (self.kind.as_deref(), self.name.as_deref()) {
            (None | Some("decisions" | "history"), None) => Ok(None),
            (Some(word), None) if kind(word).is_some() => Err(Error::Usage(format!(
                "which {word}? Give its name: explain {word} <NAME>"
            ))),
            (Some(word), None) => Ok(Some(match word.split_once('/') {
                Some((first, name)) if kind(first).is_some() => (kind(first), name),
                _ => (None, word),
            })),
            (word, Some(name)) => match word.and_then(kind) {
                Some(kind) => Ok(Some((Some(kind), name))),
                None => Err(Error::Usage(format!(
                    "{:?} cannot be explained; use pod, node, group, or a workload's kind such as deployment",
                    word.unwrap_or_default()
                ))),
            },
        }
    }
}

pub fn run(args: &Args, flags: &[String]) -> Result<ExitCode, Error> {
    let (asked, access) = (args.asked()?, &args.sources.access);
    // To the controller `--namespace` is its own. To whoever knows kubectl it is the pod's.
    let long = plimsoll_flags::pairs(flags)
        .0
        .into_iter()
        .rfind(|(name, _)| *name == "namespace");
    args.sources.with(flags, async |opened| {
        let snapshot = opened.read_and_warn().await?;
        let answer = Answer {
            format: access.output,
            decisions: &snapshot.decisions(&opened.config),
        };
        let Some((kind, name)) = asked else {
            return answer.give(None::<NodeExplanation>, None);
        };
        opened.decide(&snapshot, |decided| {
            let look = |namespace| find(Finder::new(decided.inputs), kind, namespace, name);
            let found = look(access.namespace.as_deref()).or_else(|missing| {
                match (&access.namespace, &long) {
                    (None, Some((_, namespace))) => look(Some(namespace)).or(Err(missing)),
                    _ => Err(missing),
                }
            });
            match found {
                Ok(subject) => answer.about(decided, &subject),
                Err(missing) => answer.about_gone(name, &missing),
            }
        })
    })?;
    Ok(ExitCode::SUCCESS)
}

fn find(
    finder: Finder<'_>,
    kind: Option<Kind>,
    namespace: Option<&str>,
    name: &str,
) -> Result<Subject, NotFound> {
    match kind {
        None => finder.anything(namespace, name),
        Some(Kind::Node) => finder.node(name),
        Some(Kind::Group) => finder.group(name),
        Some(Kind::Pod) => finder.pod(None, namespace, name),
        Some(workload) => finder.pod(Some(&format!("{workload:?}")), namespace, name),
    }
}

struct Answer<'a> {
    format: Format,
    decisions: &'a [PastDecision],
}

impl Answer<'_> {
    fn give(
        &self,
        explanation: Option<impl Serialize + Display>,
        subject: Option<&Subject>,
    ) -> Result<(), Error> {
        self.format
            .print(&Recalled::new(explanation, subject, self.decisions))
    }

    fn about(&self, decided: Decided<'_>, subject: &Subject) -> Result<(), Error> {
        let (situation, about) = (decided.situation, Some(subject));
        match subject {
            Subject::Pod(key) => self.give(
                Some(
                    PodExplanation::with_details(
                        situation,
                        decided.inputs.cluster_details,
                        decided.planner,
                        key,
                    )
                    .map_err(Error::usage)?,
                ),
                about,
            ),
            Subject::Node(name) => self.give(
                Some(NodeExplanation::of(situation, name).map_err(Error::usage)?),
                about,
            ),
            Subject::Instance(id) => self.give(
                Some(InstanceExplanation::of(situation, id).map_err(Error::usage)?),
                about,
            ),
            Subject::Group(id) => {
                let group = GroupExplanation::of(situation, id).map_err(Error::usage)?;
                let group = group.with_details(decided.inputs.group_details.get(id));
                self.give(
                    Some(group.with_learned(decided.planner.learned_facts(id))),
                    about,
                )
            }
            _ => self.give(None::<NodeExplanation>, about),
        }
    }

    /// Why a node went is asked when it has gone.
    fn about_gone(&self, name: &str, missing: &NotFound) -> Result<(), Error> {
        let subjects = [Subject::Node(name.into()), Subject::Instance(name.into())];
        let recall =
            |subject| Recalled::new(None::<NodeExplanation>, Some(subject), self.decisions);
        let past = subjects.iter().map(recall).find(Recalled::has_decisions);
        let past = past.ok_or_else(|| Error::usage(missing))?;
        output::warn(format_args!("{name} has gone"));
        self.format.print(&past)
    }
}
