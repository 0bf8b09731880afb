//! All that is known of one group, and how the planner is to see it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{
    Conditions, Group, GroupId, GroupOptions, Instance, InstanceState, Launch, LaunchFailure,
    LaunchId, Time,
};
use plimsoll_provider::expectations::Expectations;
use tokio::time::Instant;

use crate::{
    doubt::{Direction, Doubt},
    instance::{Member, Roster},
    problems, template,
};

/// How long pods wait for a group that cannot be read, before they go to another.
const UNREADABLE_PATIENCE: Duration = Duration::from_secs(30);
/// How long an instance is kept after the server has said that it is not of this group.
const DISOWNED_FOR: Duration = Duration::from_hours(1);

/// What changes rarely.
#[derive(Clone)]
pub(crate) struct Description {
    pub launch: Arc<Launch>,
    pub template_error: Option<String>,
    pub options: GroupOptions,
    pub zero_or_max: bool,
}

/// What the protocol does not say of an instance.
#[derive(Default)]
pub(crate) struct Notes {
    /// The group's launch when it was first seen.
    launch: Option<LaunchId>,
    failing_since: Option<Time>,
    /// It has a Node, whatever error the server reports.
    pub has_joined: bool,
    pub disowned: Option<Instant>,
}

pub(crate) struct Tracked {
    id: GroupId,
    pub bounds: RangeInclusive<u32>,
    /// Since when `NodeGroups` has left it out. Its writes are remembered in case it comes back.
    pub unlisted: Option<Instant>,
    /// Held through each read and write, so that a slow read cannot hide a later write.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub description: Description,
    /// Uncorrected; `None` before the first.
    pub read: Option<Roster>,
    pub unreadable: Option<(Instant, String)>,
    pub expectations: Expectations<Member>,
    doubt: Option<Doubt>,
    /// Since when it has had more instances than its target size.
    pub surplus_since: Option<Instant>,
    pub notes: BTreeMap<String, Notes>,
    /// Its instances that another group lists too.
    pub shared: BTreeSet<String>,
    pub shown: Arc<Group>,
}

impl Tracked {
    pub fn new(id: GroupId) -> Self {
        let launch = Arc::new(template::unknown());
        Self {
            shown: Arc::new(Group::new(id.clone(), 0, 0, launch.clone())),
            id,
            bounds: 0..=0,
            unlisted: None,
            turn: Arc::default(),
            description: Description {
                launch,
                template_error: None,
                options: GroupOptions::default(),
                zero_or_max: false,
            },
            read: None,
            unreadable: None,
            expectations: Expectations::default(),
            doubt: None,
            surplus_since: None,
            notes: BTreeMap::new(),
            shared: BTreeSet::new(),
        }
    }

    pub fn take_read(&mut self, read: Roster, began: Instant, now: Time) {
        // With no earlier read, an instance that vanishes is gone: servers list placeholders that do.
        self.expectations.take_read(None, read.reading(), began);
        self.doubt = self.doubt.and_then(|it| it.after(read.target, began));
        let launch = Some(&self.description.launch).filter(|it| !it.machines.is_empty());
        let mut earlier = std::mem::take(&mut self.notes);
        for member in &read.members {
            let mut notes = earlier.remove(&member.id).unwrap_or_default();
            notes.launch = notes.launch.or(launch.map(|it| it.id.clone()));
            notes.failing_since =
                (member.error.as_ref()).map(|_| notes.failing_since.unwrap_or(now));
            notes.disowned.take_if(|at| at.elapsed() >= DISOWNED_FOR);
            self.notes.insert(member.id.clone(), notes);
        }
        (self.read, self.unreadable) = (Some(read), None);
        let roster = self.roster();
        self.surplus_since = (roster.active().count() > roster.target as usize)
            .then(|| self.surplus_since.unwrap_or(began));
    }

    pub fn take_failure(&mut self, why: String, began: Instant) {
        let since = self.unreadable.as_ref().map_or(began, |(since, _)| *since);
        self.unreadable = Some((since, why));
    }

    /// Of several writes in one direction, the first is the one that must show.
    pub fn expect_move(&mut self, direction: Direction, from: u32) {
        if self.doubt.is_none_or(|it| it.direction != direction) {
            self.doubt = Some(Doubt::new(direction, from));
        }
    }

    /// The earlier write that forbids another in this direction.
    pub fn overdue(&self, direction: Direction) -> Option<Doubt> {
        self.doubt
            .filter(|it| it.is_overdue && it.direction == direction)
    }

    /// The last read, with this process's writes laid over it.
    pub fn roster(&self) -> Roster {
        let Some(read) = &self.read else {
            return Roster::default();
        };
        let (target, mut members) = self.expectations.correct(read.reading());
        for member in members.iter_mut().filter(|it| it.state.is_active()) {
            if self.is_disputed(&member.id) {
                (member.state, member.error) = (InstanceState::Held, None);
            } else if self.notes.get(&member.id).is_some_and(|it| it.has_joined) {
                member.error = None;
            }
        }
        Roster { target, members }
    }

    pub fn is_disputed(&self, id: &str) -> bool {
        self.shared.contains(id) || self.notes.get(id).is_some_and(|it| it.disowned.is_some())
    }

    /// Brings [`Self::shown`] up to date.
    pub fn publish(&mut self) {
        let (roster, description) = (self.roster(), &self.description);
        let mut failures = Vec::from_iter(roster.members.iter().filter_map(|it| self.failure(it)));
        failures.sort_by_key(|failure| failure.at);
        let is_lost = (self.unreadable.as_ref())
            .is_some_and(|(since, _)| since.elapsed() >= UNREADABLE_PATIENCE);
        let is_suspended = is_lost || self.read.is_none() || description.zero_or_max;
        let is_unsized = description.launch.machines.is_empty() && *self.bounds.start() == 0;
        let disputed = roster.active().find(|it| self.is_disputed(&it.id));
        let problems = [
            (self.unreadable.as_ref()).map(|(_, why)| problems::unreadable(why)),
            self.doubt.filter(|it| it.is_overdue).map(|it| it.problem()),
            description.zero_or_max.then(problems::zero_or_max),
            (description
                .template_error
                .as_deref()
                .map(problems::bad_template))
            .or(is_unsized.then(problems::unknown_capacity)),
            disputed.map(|member| problems::disputed(&member.id)),
        ];
        // One that cannot be created stands for unfilled demand.
        let real = roster.members.iter().filter(|it| it.error.is_none());
        let (min, max) = self.bounds.clone().into_inner();
        self.shown = Arc::new(Group {
            desired: roster.target,
            instances: real.map(|member| self.instance(member)).collect(),
            failures,
            conditions: Conditions {
                launches_suspended: is_suspended,
                terminations_suspended: is_suspended || self.overdue(Direction::Down).is_some(),
                writes_frozen: self.unreadable.is_some()
                    || self.expectations.has_unconfirmed_write(),
                // The protocol forbids NodeGroupDecreaseTargetSize to delete a node.
                shields_withdrawal: !is_suspended,
                ..Conditions::default()
            },
            options: description.options.clone(),
            problems: problems.into_iter().flatten().collect(),
            ..Group::new(self.id.clone(), min, max, description.launch.clone())
        });
    }

    fn failure(&self, member: &Member) -> Option<LaunchFailure> {
        let (kind, message) = member.error.clone()?;
        Some(LaunchFailure {
            at: self.notes.get(&member.id)?.failing_since?,
            kind,
            zone: None,
            message,
        })
    }

    fn instance(&self, member: &Member) -> Instance {
        let current = &self.description.launch;
        let launch = self.notes.get(&member.id).and_then(|it| it.launch.clone());
        let current = Some(current).filter(|it| launch.as_ref() == Some(&it.id));
        Instance {
            id: member.id.as_str().into(),
            provider_id: Some(member.id.as_str().into()),
            state: member.state,
            zone: current.and_then(|it| Some(it.zones.first()?.name.clone())),
            machine_type: current.and_then(|it| Some(it.machines.first()?.machine_type.clone())),
            weight: 1,
            launch,
            protected: false,
        }
    }
}
