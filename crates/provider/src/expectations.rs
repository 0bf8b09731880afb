//! Corrects reads of a group by what this process wrote, and has read, shortly before.
//!
//! For a backend that promises no read-after-write. A read is assumed to show the group as it was at
//! any instant up to 30 s before the read began, so an older one can follow a newer.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_model::InstanceState;
use tokio::time::Instant;

/// A read that begins this long after something happened shows it.
pub const LAG: Duration = Duration::from_secs(35);
/// How long an instance that the backend agreed to terminate counts as leaving while reads show it in service.
const PATIENCE: Duration = Duration::from_secs(600);

/// An instance as the backend lists it.
pub trait Listed: Clone + PartialEq {
    /// Whether reads show an instance as leaving within [`LAG`] of its termination. If not, a lower
    /// size is taken as the sign that a termination with an unknown outcome was made.
    const SHOWS_LEAVING: bool = false;

    fn id(&self) -> &str;
    fn state(&self) -> InstanceState;
    fn set_leaving(&mut self);
}

/// One read of a group, uncorrected.
#[derive(Debug)]
pub struct Reading<'r, I> {
    desired: u32,
    members: &'r [I],
    members_omitted: bool,
}

impl<'r, I: Listed> Reading<'r, I> {
    /// The instances must be sorted by id.
    pub fn new(desired: u32, instances: &'r [I]) -> Self {
        Self {
            desired,
            members: instances,
            members_omitted: false,
        }
    }

    /// For a reply in which an instance's absence does not show that it is gone.
    pub fn incomplete(desired: u32, instances: &'r [I]) -> Self {
        Self {
            members_omitted: true,
            ..Self::new(desired, instances)
        }
    }

    fn member(&self, id: &str) -> Option<&'r I> {
        let index = self.members.binary_search_by(|member| member.id().cmp(id));
        self.members.get(index.ok()?)
    }
}

/// A change of desired capacity.
#[derive(Clone, Debug, PartialEq)]
pub struct Write<I> {
    pub from: u32,
    pub to: u32,
    pub instance_change: InstanceChange<I>,
}

/// What a write leaves in the list of instances, by which a read can be dated.
#[derive(Clone, Debug, PartialEq)]
pub enum InstanceChange<I> {
    None,
    Ended(String),
    Launched(Vec<I>),
}

#[derive(Debug)]
struct UnconfirmedWrite<I> {
    since: Instant,
    write: Write<I>,
    /// No recent state of the group had the size that it wrote.
    distinctive: bool,
}

/// What is known of one group beyond its last read.
#[derive(Debug)]
pub struct Expectations<I> {
    /// Oldest first, with when each returned.
    writes: Vec<(Instant, Write<I>)>,
    unconfirmed: Option<UnconfirmedWrite<I>>,
    /// Sizes read lately, less what has since been given back.
    sizes: Vec<(Instant, u32)>,
    /// Until when each is shown as leaving whatever reads say.
    leaving: BTreeMap<String, Instant>,
    /// Instances that an older read would lack, and when each was first known.
    young: BTreeMap<String, (Instant, I)>,
}

impl<I> Default for Expectations<I> {
    fn default() -> Self {
        Self {
            writes: Vec::new(),
            unconfirmed: None,
            sizes: Vec::new(),
            leaving: BTreeMap::new(),
            young: BTreeMap::new(),
        }
    }
}

impl<I: Listed> Expectations<I> {
    /// Notes a write that the backend has accepted.
    pub fn record(&mut self, write: Write<I>, now: Instant) {
        let given_back = write.from.saturating_sub(write.to);
        self.sizes
            .iter_mut()
            .for_each(|(_, size)| *size = size.saturating_sub(given_back));
        match &write.instance_change {
            InstanceChange::None => {}
            InstanceChange::Ended(id) => drop(self.leaving.insert(id.clone(), now + PATIENCE)),
            InstanceChange::Launched(members) => self.young.extend(
                members
                    .iter()
                    .map(|member| (member.id().to_owned(), (now, member.clone()))),
            ),
        }
        self.writes.push((now, write));
    }

    /// Notes a write that may or may not have been made. Reads settle it, within [`LAG`].
    pub fn record_unconfirmed(&mut self, write: Write<I>, now: Instant) {
        let written = self
            .writes
            .iter()
            .flat_map(|(_, earlier)| [earlier.from, earlier.to]);
        let distinctive = written
            .chain(self.sizes.iter().map(|(_, size)| *size))
            .all(|size| size != write.to);
        self.unconfirmed = Some(UnconfirmedWrite {
            since: now,
            write,
            distinctive,
        });
    }

    /// Notes that desired capacity may be as high as `size`, though no read shows it yet.
    pub fn suspect(&mut self, size: u32, now: Instant) {
        self.sizes.push((now, size));
    }

    pub fn has_unconfirmed_write(&self) -> bool {
        self.unconfirmed.is_some()
    }

    pub fn has_recorded(&self, write: &Write<I>) -> bool {
        self.writes.last().is_some_and(|(_, last)| last == write)
    }

    /// Whether reads begun at `now` need no correction.
    pub fn is_spent(&self, now: Instant) -> bool {
        let last = self
            .writes
            .last()
            .map(|(at, _)| *at)
            .into_iter()
            .chain(
                self.unconfirmed
                    .as_ref()
                    .map(|unconfirmed| unconfirmed.since),
            )
            .max();
        last.is_none_or(|at| at + LAG <= now)
    }

    /// With the `previous` read, an instance that is new since then is shown for [`LAG`] even if
    /// later reads lack it.
    pub fn take_read(
        &mut self,
        previous: Option<Reading<'_, I>>,
        read: Reading<'_, I>,
        began: Instant,
    ) {
        let (previous, read) = (previous.as_ref(), &read);
        let matters = |at: Instant| at + LAG > began;
        self.writes.retain(|(at, _)| matters(*at));
        self.sizes.retain(|(at, _)| matters(*at));
        self.young.retain(|_, (at, _)| matters(*at));
        self.leaving.retain(|_, until| *until > began);
        if let Some(unconfirmed) = self.unconfirmed.take() {
            // Someone else may have written the same size.
            let is_belied = matches!(&unconfirmed.write.instance_change,
                InstanceChange::Ended(id) if I::SHOWS_LEAVING && read.member(id).is_some());
            if self.shows(read, &unconfirmed.write)
                || (unconfirmed.distinctive && read.desired == unconfirmed.write.to && !is_belied)
            {
                self.record(unconfirmed.write, began.max(unconfirmed.since));
            } else if matters(unconfirmed.since) {
                self.unconfirmed = Some(unconfirmed);
            }
        }
        self.follow_members(previous, read, began);
        self.sizes
            .push((began, self.desired(read).min(read.desired)));
    }

    fn follow_members(
        &mut self,
        previous: Option<&Reading<'_, I>>,
        read: &Reading<'_, I>,
        began: Instant,
    ) {
        for (id, until) in &mut self.leaving {
            if read
                .member(id)
                .is_none_or(|member| !member.state().is_active())
            {
                *until = (*until).min(began + LAG);
            }
        }
        for member in read.members {
            if member.state() == InstanceState::Leaving {
                self.leaving
                    .entry(member.id().to_owned())
                    .or_insert(began + LAG);
            } else if let Some((_, known)) = self.young.get_mut(member.id()) {
                known.clone_from(member);
            } else if previous.is_some_and(|previous| previous.member(member.id()).is_none()) {
                self.young
                    .insert(member.id().to_owned(), (began, member.clone()));
            }
        }
    }

    /// Whether the read certainly comes after the write.
    fn shows(&self, read: &Reading<'_, I>, write: &Write<I>) -> bool {
        match &write.instance_change {
            InstanceChange::None => false,
            InstanceChange::Launched(members) => members
                .iter()
                .any(|member| read.member(member.id()).is_some()),
            InstanceChange::Ended(id) => match read.member(id) {
                Some(member) => !member.state().is_active(),
                None => !read.members_omitted && !self.young.contains_key(id),
            },
        }
    }

    fn desired(&self, read: &Reading<'_, I>) -> u32 {
        let shown = self
            .writes
            .iter()
            .rposition(|(_, write)| self.shows(read, write));
        let unshown = || {
            self.writes[shown.map_or(0, |index| index + 1)..]
                .iter()
                .map(|(_, write)| write)
        };
        let Some(last) = unshown().next_back() else {
            return read.desired;
        };
        if unshown().any(|write| read.desired == write.from || read.desired == write.to) {
            return last.to;
        }
        // Someone else wrote this, and it cannot be told whether before or after.
        let ended =
            unshown().filter(|write| matches!(write.instance_change, InstanceChange::Ended(_)));
        let size = ended.fold(read.desired, |size, write| {
            size.saturating_sub(write.from - write.to)
        });
        if unshown().any(|write| write.to > write.from) {
            size.max(last.to)
        } else {
            size
        }
    }

    /// The least that may be written as an absolute size without lowering the real one.
    pub fn floor(&self) -> u32 {
        self.sizes.iter().map(|(_, size)| *size).max().unwrap_or(0)
    }

    /// Desired capacity and the instances, sorted by id, as they must now be. An unconfirmed
    /// scale-up is shown as made, so that it is not made twice.
    pub fn correct(&self, read: Reading<'_, I>) -> (u32, Vec<I>) {
        let bought = self
            .unconfirmed
            .as_ref()
            .map(|unconfirmed| &unconfirmed.write)
            .filter(|write| write.to > write.from);
        let desired = self.desired(&read).max(bought.map_or(0, |write| write.to));
        let unlisted = self
            .young
            .iter()
            .filter(|(id, _)| read.member(id).is_none() && !self.leaving.contains_key(*id))
            .map(|(_, (_, member))| member);
        let mut members: Vec<_> = read.members.iter().chain(unlisted).cloned().collect();
        members.sort_by(|a, b| a.id().cmp(b.id()));
        for member in &mut members {
            if member.state().is_active() && self.leaving.contains_key(member.id()) {
                member.set_leaving();
            }
        }
        (desired, members)
    }
}
