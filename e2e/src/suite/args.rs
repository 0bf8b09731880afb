//! The command line of `cargo xtask e2e`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use plimsoll_scenario::Rig;

use crate::rig::{Deployment, Images, TestEndpoint};

/// The name of the contract test between the fake and the emulator.
pub(super) const CONTRACT: &str = "contract";
/// The folder of the scenarios that run when none is named.
const DEFAULT_SET: &str = "founding";

const KIND: &str = "On the kind rig";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A scenario, NAME/VARIANT, a folder of e2e/scenarios, a path, or `contract` [default: founding]
    pub(super) scenarios: Vec<String>,
    #[arg(long, value_enum, default_value = "kind")]
    pub(super) rig: RealRig,
    /// Every scenario that lists the rig
    #[arg(long, conflicts_with = "scenarios")]
    pub(super) all: bool,
    /// Print what would run
    #[arg(long)]
    pub(super) list: bool,
    /// Keep the logs of scenarios that pass, and leave the kind cluster running
    #[arg(long)]
    pub(super) keep: bool,
    /// Where junit.xml and the logs go, in a folder named after the rig [default: target/e2e]
    #[arg(long, value_name = "DIR")]
    pub(super) output: Option<PathBuf>,
    /// Install the programs and get the images, and run nothing
    #[arg(long)]
    pub(super) prepare: bool,
    /// How many scenarios the local rig plays at once
    #[arg(long, default_value = "2")]
    pub(super) jobs: NonZeroUsize,
    /// On the local rig, reach the fake AWS through a gRPC plugin in a process of its own
    #[arg(long, conflicts_with = "all")]
    pub(super) externalgrpc: bool,

    #[arg(long, value_enum, default_value = "stock", env = "PLIMSOLL_IMAGES", help_heading = KIND)]
    pub(super) images: Images,
    /// How to deploy Plimsoll
    #[arg(long, value_enum, default_value = "chart", help_heading = KIND)]
    pub(super) deploy: Deployment,
    /// An emulator to start in place of moto, such as LocalStack. It must listen on port 4566
    #[arg(long, value_name = "IMAGE", help_heading = KIND)]
    pub(super) aws_image: Option<String>,
    /// An emulator that is already running. Real AWS is refused
    #[arg(long, value_name = "URL", conflicts_with = "aws_image", help_heading = KIND)]
    pub(super) aws_endpoint: Option<TestEndpoint>,
}

impl Args {
    pub(super) fn wants_contract(&self) -> bool {
        self.has_extra_rows() || self.scenarios.iter().any(|word| self.is_contract(word))
    }

    /// The words that choose scenarios.
    pub(super) fn scenario_words(&self) -> Vec<&str> {
        if self.scenarios.is_empty() {
            return vec![DEFAULT_SET];
        }
        let words = self.scenarios.iter().map(String::as_str);
        words.filter(|word| !self.is_contract(word)).collect()
    }

    fn is_contract(&self, word: &str) -> bool {
        self.rig == RealRig::Kind && word == CONTRACT
    }

    /// Whether the drop-in case and the contract test run as well: on kind, unless told what to run.
    pub(super) fn has_extra_rows(&self) -> bool {
        self.rig == RealRig::Kind && self.scenarios.is_empty() && self.deploy == Deployment::Chart
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum RealRig {
    /// A kind cluster and an AWS emulator, with Plimsoll deployed from its image
    Kind,
    /// A control plane and Plimsoll as plain processes, with the fake AWS
    Local,
}

impl From<RealRig> for Rig {
    fn from(rig: RealRig) -> Self {
        match rig {
            RealRig::Kind => Self::Kind,
            RealRig::Local => Self::Local,
        }
    }
}
