//! What a run exercised.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use anyhow::Result;
use plimsoll_model::Refusal;

use super::{oracle::Reply, simulate::verdicts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    Cordon,
    Taints,
    NodeAffinity,
    HostPorts,
    Resources,
    UsableClaims,
    SinglePodClaims,
    AttachLimits,
    VolumeTopology,
    Spread,
    PodAffinity,
    Devices,
}

impl Filter {
    const ALL: [Self; 12] = [
        Self::Cordon,
        Self::Taints,
        Self::NodeAffinity,
        Self::HostPorts,
        Self::Resources,
        Self::UsableClaims,
        Self::SinglePodClaims,
        Self::AttachLimits,
        Self::VolumeTopology,
        Self::Spread,
        Self::PodAffinity,
        Self::Devices,
    ];

    fn of(refusal: &Refusal) -> Option<Self> {
        use Refusal as R;
        Some(match refusal {
            R::Cordoned => Self::Cordon,
            R::Taint { .. } => Self::Taints,
            R::NodeAffinity { .. } => Self::NodeAffinity,
            R::HostPort { .. } => Self::HostPorts,
            R::Insufficient { .. } => Self::Resources,
            R::ClaimMissing { .. }
            | R::ClaimDeleted { .. }
            | R::ClaimUnbound { .. }
            | R::VolumeMissing { .. } => Self::UsableClaims,
            R::ClaimInUse { .. } => Self::SinglePodClaims,
            R::AttachLimit { .. } => Self::AttachLimits,
            R::VolumeNodeAffinity { .. } | R::VolumeZone { .. } | R::NoVolumeToBind { .. } => {
                Self::VolumeTopology
            }
            R::Spread { .. } | R::SpreadLabelMissing { .. } => Self::Spread,
            R::PodAffinity { .. } | R::PodAntiAffinity { .. } | R::ExistingAntiAffinity { .. } => {
                Self::PodAffinity
            }
            R::NoDevices { .. }
            | R::DeviceSelector { .. }
            | R::DeviceClassMissing { .. }
            | R::ResourceClaimElsewhere { .. } => Self::Devices,
            _ => return None,
        })
    }
}

/// Things that a probe or its cluster uses, each with the filter that it bears on.
pub type Features = BTreeSet<(Filter, &'static str)>;

/// Verdicts on single nodes.
#[derive(Clone, Copy, Default)]
struct Tally {
    yes: u32,
    /// Refused by one filter and no other, so that the simulator would be wrong without it.
    no: u32,
}

#[derive(Default)]
pub struct Coverage {
    pub cases: usize,
    pub asked_again: u32,
    pub claims: bool,
    clusters: u32,
    verdicts: u32,
    fitting: u32,
    disagreements: usize,
    decisive: BTreeMap<Filter, u32>,
    features: BTreeMap<(Filter, &'static str), Tally>,
}

impl Coverage {
    pub fn add(&mut self, features: &[Features], reply: &Reply) -> Result<()> {
        self.clusters += 1;
        self.cases += features.len();
        let wrong: BTreeSet<_> = reply
            .disagreements()?
            .iter()
            .map(|found| found.probe)
            .collect();
        self.disagreements += wrong.len();
        for ((features, answer), verdicts) in features
            .iter()
            .zip(&reply.answers)
            .zip(verdicts(&reply.stored)?)
        {
            for verdict in verdicts {
                let fits = answer.fits.contains(verdict.node.as_str());
                let alone = match &verdict.refusals[..] {
                    [refusal] if !fits => Filter::of(refusal),
                    _ => None,
                };
                self.count(features, fits, alone);
            }
        }
        Ok(())
    }

    fn count(&mut self, features: &Features, fits: bool, refused_only_by: Option<Filter>) {
        self.verdicts += 1;
        self.fitting += u32::from(fits);
        if let Some(filter) = refused_only_by {
            *self.decisive.entry(filter).or_default() += 1;
        }
        for feature in features {
            let tally = self.features.entry(*feature).or_default();
            tally.yes += u32::from(fits);
            tally.no += u32::from(refused_only_by == Some(feature.0));
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Verdicts on single nodes. \"no\" counts those where only that filter refused.\n"
        )?;
        writeln!(f, "{:<52}{:>7}{:>7}", "", "yes", "no")?;
        for filter in Filter::ALL {
            match self.decisive.get(&filter) {
                Some(count) => {
                    writeln!(f, "{filter:?}: without it, {count} verdicts would be wrong")?
                }
                None if filter == Filter::Devices && !self.claims => {
                    writeln!(f, "{filter:?}: exercised only with --claims")?
                }
                None => writeln!(
                    f,
                    "{filter:?}: NOT EXERCISED; a fault in it would go unseen"
                )?,
            }
            for ((_, name), tally) in self.features.iter().filter(|((of, _), _)| *of == filter) {
                writeln!(f, "  {name:<50}{:>7}{:>7}", tally.yes, tally.no)?;
            }
        }
        let Self {
            cases,
            clusters,
            verdicts,
            fitting,
            disagreements,
            asked_again,
            ..
        } = self;
        writeln!(
            f,
            "\n{cases} cases in {clusters} clusters ({asked_again} asked twice)"
        )?;
        writeln!(
            f,
            "{verdicts} verdicts: {fitting} yes, {} no",
            verdicts - fitting
        )?;
        write!(f, "{disagreements} cases disagree")
    }
}
