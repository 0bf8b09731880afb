//! How reads of a group are corrected by what this process wrote shortly before.
//!
//! AWS promises no read-after-write, so an older read can follow a newer.

use std::collections::BTreeMap;

use plimsoll_model::InstanceState;
pub use plimsoll_provider::expectations::LAG;
use plimsoll_provider::expectations::{self, Listed, Reading};
use tokio::time::Instant;

use crate::record::{Asg, Member};

pub type Expectations = expectations::Expectations<Member>;
pub type InstanceChange = expectations::InstanceChange<Member>;
pub type Write = expectations::Write<Member>;

impl Listed for Member {
    const SHOWS_LEAVING: bool = true;

    fn id(&self) -> &str {
        &self.id
    }

    fn state(&self) -> InstanceState {
        self.state
    }

    fn set_leaving(&mut self) {
        self.state = InstanceState::Leaving;
    }
}

impl Asg {
    pub(crate) fn reading(&self) -> Reading<'_, Member> {
        match self.members_omitted {
            true => Reading::incomplete(self.desired, &self.members),
            false => Reading::new(self.desired, &self.members),
        }
    }
}

/// Instances whose scale-in protection was lifted, and when.
#[derive(Debug, Default)]
pub struct Released(BTreeMap<String, Instant>);

impl Released {
    pub fn add(&mut self, instances: Vec<String>, now: Instant) {
        self.0.extend(instances.into_iter().map(|id| (id, now)));
    }

    pub fn take_read(&mut self, began: Instant) {
        self.0.retain(|_, at| *at + LAG > began);
    }

    pub fn correct(&self, asg: &mut Asg) {
        for member in &mut asg.members {
            member.protected &= !self.0.contains_key(&member.id);
        }
    }
}
