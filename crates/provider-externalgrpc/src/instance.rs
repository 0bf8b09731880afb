//! A group's size and instances, as the server gives them.

use plimsoll_model::{FailureKind, InstanceState};
use plimsoll_provider::expectations::{Listed, Reading};

use crate::{
    excerpt,
    messages::{self, InstanceError, InstanceStatus},
};

/// The planner simulates a node for each unfilled unit, so a wild size would stall every group.
const MOST_UNFILLED: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// Its provider id.
    pub id: String,
    pub state: InstanceState,
    /// Why it cannot be created.
    pub error: Option<(FailureKind, String)>,
}

impl Listed for Member {
    fn id(&self) -> &str {
        &self.id
    }

    fn state(&self) -> InstanceState {
        self.state
    }

    fn set_leaving(&mut self) {
        (self.state, self.error) = (InstanceState::Leaving, None);
    }
}

impl From<messages::Instance> for Member {
    fn from(messages::Instance { id, status }: messages::Instance) -> Self {
        let state = match status.state {
            InstanceStatus::UNSPECIFIED | InstanceStatus::RUNNING => InstanceState::Running,
            InstanceStatus::CREATING => InstanceState::Starting,
            InstanceStatus::DELETING => InstanceState::Leaving,
            _ => InstanceState::Held,
        };
        let InstanceError {
            code,
            message,
            class,
        } = status.error;
        let kind = match class {
            InstanceError::OUT_OF_RESOURCES => FailureKind::Capacity,
            _ => FailureKind::Other,
        };
        let error = (state == InstanceState::Starting && !code.is_empty())
            .then(|| (kind, excerpt(&format!("{code}: {message}"))));
        Self { id, state, error }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Roster {
    pub target: u32,
    /// Sorted by id.
    pub members: Vec<Member>,
}

impl Roster {
    /// Fails if the answers cannot be true.
    pub fn new(target: i32, instances: Vec<messages::Instance>) -> Result<Self, String> {
        // An instance that has no id yet is unfilled demand.
        let named = instances.into_iter().filter(|it| !it.id.is_empty());
        let mut members = Vec::from_iter(named.map(Member::from));
        members.sort_by(|a, b| a.id.cmp(&b.id));
        members.dedup_by(|a, b| a.id == b.id);
        match u32::try_from(target) {
            Ok(target) if target as usize <= members.len() + MOST_UNFILLED => {
                Ok(Self { target, members })
            }
            _ => Err(format!(
                "NodeGroupTargetSize is {target}, with {} instances",
                members.len()
            )),
        }
    }

    pub fn reading(&self) -> Reading<'_, Member> {
        Reading::new(self.target, &self.members)
    }

    /// The instances that count towards the target size.
    pub fn active(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|it| it.state.is_active())
    }

    pub fn has_active(&self, id: &str) -> bool {
        self.active().any(|member| member.id == id)
    }
}
