//! The scenario file. `docs/scenarios.md` describes it for authors.

mod check;
mod condition;
mod dra_driver;
mod fault;
mod load;
mod manifest;
mod recorded;
mod step;
mod terse;
mod variant;
mod wire;

use std::{collections::BTreeMap, fmt, time::Duration};

use plimsoll_fake_asg::{CloudSpec, GoDuration};
use serde::{Deserialize, Serialize};

pub use self::{
    condition::{Condition, Count, GroupCondition, NodeCondition, PodCondition, Totals},
    dra_driver::DraDriver,
    fault::{ClockOffset, Fault, StaleWatch},
    load::{LoadError, load, parse},
    manifest::{Manifest, ObjectRef, WorkloadName},
    recorded::Recorded,
    step::{Availability, ControllerStep, LateBinding, Step},
};
pub(crate) use self::{step::Entry, variant::merge_patch};

/// The version of the format that this program reads and writes.
pub const VERSION: u32 = 1;

/// One form of a scenario: a file's main form, or that with a variant applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "wire::Scenario", into = "wire::Scenario")]
pub struct Scenario {
    pub version: u32,
    /// A variant's is `NAME/VARIANT`.
    pub name: String,
    pub description: String,
    /// Where it can run. The real rigs play it in real time.
    pub rigs: Vec<Rig>,
    /// It needs nothing of AWS that an emulator such as moto lacks.
    pub emulator: bool,
    pub seed: u64,
    pub flags: Vec<String>,
    pub aws: CloudSpec,
    pub kubernetes: KubernetesSpec,
    /// What the cluster holds before Plimsoll starts.
    pub objects: Vec<Manifest>,
    /// How many of a workload's first pods are on which node. The scheduler places the rest.
    pub placement: BTreeMap<WorkloadName, BTreeMap<String, u32>>,
    /// Groups whose nodes have something that nothing reveals before one has booted. Plimsoll is
    /// not blamed for failing to try them.
    pub unpredictable: Vec<String>,
    /// Groups whose instances serve another cluster, and so never show as Nodes here.
    pub foreign: Vec<String>,
    pub dra_drivers: Vec<DraDriver>,
    /// Played in order, from the moment Plimsoll starts.
    pub timeline: Vec<Step>,
    /// The rest of the timeline, as [`Step`] cannot gain a variant: each fault, with how many steps
    /// come before it.
    faults: Vec<(usize, Fault)>,
    /// What must hold once the timeline has ended.
    pub expect: Condition,
    /// What was measured on the cluster that this is a recording of.
    pub recorded: Option<Recorded>,
    /// Empty once loaded.
    variants: BTreeMap<String, variant::Variant>,
}

impl Scenario {
    /// A scenario in which nothing exists and nothing happens.
    pub fn new(name: &str) -> Self {
        Self {
            version: VERSION,
            name: name.into(),
            description: String::new(),
            rigs: Rig::only_virtual(),
            emulator: false,
            seed: 0,
            flags: Vec::new(),
            aws: CloudSpec::default(),
            kubernetes: KubernetesSpec::default(),
            objects: Vec::new(),
            placement: BTreeMap::new(),
            unpredictable: Vec::new(),
            foreign: Vec::new(),
            dra_drivers: Vec::new(),
            timeline: Vec::new(),
            faults: Vec::new(),
            expect: Condition::default(),
            recorded: None,
            variants: BTreeMap::new(),
        }
    }

    /// The whole timeline.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.timeline.iter().cloned().map(Entry::Step).collect();
        for (steps, fault) in self.faults.iter().rev() {
            entries.insert(self.timeline.len().min(*steps), Entry::Fault(fault.clone()));
        }
        entries
    }

    fn set_entries(&mut self, entries: Vec<Entry>) {
        (self.timeline, self.faults) = (Vec::new(), Vec::new());
        for entry in entries {
            match entry {
                Entry::Step(step) => self.timeline.push(step),
                Entry::Fault(fault) => self.faults.push((self.timeline.len(), fault)),
            }
        }
    }

    /// The text of a file that holds this form alone, without what is at its default.
    pub fn to_yaml(&self) -> Result<String, impl std::error::Error + use<>> {
        match terse::of(self) {
            Some(terse) => serde_saphyr::to_string(&terse),
            None => serde_saphyr::to_string(self),
        }
    }

    pub fn runs_on(&self, rig: Rig) -> bool {
        self.rigs.contains(&rig)
    }

    /// `None` for a file's main form.
    pub fn variant(&self) -> Option<&str> {
        self.name.split_once('/').map(|(_, variant)| variant)
    }

    /// The flags, with discovery of the cluster's tagged groups unless they say how to find groups.
    pub fn command_line(&self) -> Vec<String> {
        let has = |name| self.flags.iter().any(|flag| flag_name(flag) == name);
        let mut flags = self.flags.clone();
        if !has("nodes") && !has("node-group-auto-discovery") {
            flags.push(format!(
                "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/{}",
                self.aws.cluster_name
            ));
        }
        if !has("cloud-provider") {
            flags.push("--cloud-provider=aws".into());
        }
        flags
    }

    /// Every manifest: those it starts with, then those that the timeline brings.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        let later = self.timeline.iter().flat_map(|step| match step {
            Step::Apply(manifests) => manifests.as_slice(),
            Step::BindLate(late) => std::slice::from_ref(&late.pod),
            _ => &[],
        });
        self.objects.iter().chain(later)
    }

    /// The first manifest of this workload.
    pub fn workload(&self, name: &WorkloadName) -> Option<&Manifest> {
        self.manifests()
            .find(|manifest| manifest.workload().as_ref() == Some(name))
    }
}

fn flag_name(flag: &str) -> &str {
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    name.trim_start_matches('-')
}

#[doc(alias = "TestEnvironment")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rig {
    Virtual,
    Local,
    Kind,
}

impl Rig {
    fn only_virtual() -> Vec<Self> {
        vec![Self::Virtual]
    }
}

impl fmt::Display for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Virtual => "virtual",
            Self::Local => "local",
            Self::Kind => "kind",
        })
    }
}

/// How the virtual rig's Kubernetes behaves. The real rigs have the real thing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct KubernetesSpec {
    /// How far Plimsoll's watches trail the API server.
    pub watch_lag: GoDuration,
    pub scoring: Scoring,
}

impl Default for KubernetesSpec {
    fn default() -> Self {
        Self {
            watch_lag: GoDuration(Duration::from_millis(20)),
            scoring: Scoring::default(),
        }
    }
}

/// Which of the nodes that fit the scheduler prefers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scoring {
    #[default]
    LeastAllocated,
    MostAllocated,
}
