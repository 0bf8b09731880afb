//! What `plimsoll record` measured, which it knows only after it has written the account.

use plimsoll_fake_asg::{GoDuration, spec::Timing};
use serde::{Deserialize, Serialize};

/// Each time is a mean, and stands in for the default of its namesake in `aws.timing`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Recorded {
    /// What the groups' instances cost, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reaction: Option<GoDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot: Option<GoDuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminating: Option<GoDuration>,
}

impl Recorded {
    pub(super) fn fill(&self, timing: &mut Timing) {
        let usual = Timing::default();
        for (time, usual, measured) in [
            (&mut timing.reaction, usual.reaction, self.reaction),
            (&mut timing.boot, usual.boot, self.boot),
            (
                &mut timing.pending,
                usual.pending,
                self.boot.map(|boot| boot.min(usual.pending)),
            ),
            (&mut timing.terminating, usual.terminating, self.terminating),
        ] {
            *time = measured.filter(|_| *time == usual).unwrap_or(*time);
        }
    }
}
