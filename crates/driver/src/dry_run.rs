//! Compares what a dry run decides with the resizes that another autoscaler makes.
//!
//! The two see the cluster at different moments, and their timers began at different times. So a
//! resize in several steps, one that comes first, and a decision that was overtaken are no difference.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{
    Cluster, Group, GroupId, KeepReason, Name, ObjectKey, ProviderId, Removal, Time, WaitReason,
};
use plimsoll_planner::{Action, Notice, Purchase, Report};

use crate::Record;

/// How long the other autoscaler has to follow a decision. A removal may take a whole drain.
const SCALE_UP_TIMEOUT: Duration = Duration::from_mins(3);
const SCALE_DOWN_TIMEOUT: Duration = Duration::from_mins(15);

/// What in a group a decision is about. Nothing comes of it in a dry run, so it is made again and
/// again, and counts once.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Growth,
    Withdrawal,
    Member(Name),
}

struct Proposal {
    change: i64,
    first_made: Time,
    last_made: Time,
    /// It has been counted as a difference.
    overdue: bool,
    /// The pods that a purchase is for.
    pods: Vec<ObjectKey>,
    /// Other groups that have won the same purchase, as ties are broken at random.
    equals: BTreeSet<GroupId>,
    /// What it was made for still holds.
    stands: bool,
}

/// Growth that no decision accounts for so far.
struct Surplus {
    units: i64,
    since: Time,
    /// The groups that the dry run would then have grown instead.
    rivals: Vec<GroupId>,
}

impl Proposal {
    fn timeout(&self) -> Duration {
        if self.change > 0 {
            SCALE_UP_TIMEOUT
        } else {
            SCALE_DOWN_TIMEOUT
        }
    }
}

#[derive(Default)]
pub(crate) struct Comparison {
    proposals: BTreeMap<(GroupId, Topic), Proposal>,
    groups: BTreeMap<GroupId, Arc<Group>>,
    surplus: BTreeMap<GroupId, Surplus>,
    /// When each node was last found unneeded.
    unneeded: BTreeMap<ProviderId, Time>,
    /// The time of the last decision.
    reviewed: Time,
    /// Groups with more nodes on their way than pods that wait for them.
    unawaited: BTreeSet<GroupId>,
}

impl Comparison {
    /// Takes note of how things stand after a decision.
    pub fn review(&mut self, report: &Report, cluster: &Cluster, now: Time) {
        self.reviewed = now;
        self.unneeded
            .retain(|_, at| now.since(*at) < SCALE_DOWN_TIMEOUT);
        let unneeded = report
            .kept
            .iter()
            .filter(|(_, reason)| reason.is_unneeded());
        let ids = unneeded.filter_map(|(node, _)| cluster.nodes.get(node)?.provider_id.clone());
        self.unneeded.extend(ids.map(|id| (id, now)));
        let awaiting = |id: &GroupId| -> usize {
            let coming = WaitReason::NodeComing { group: id.clone() };
            let waiting = report.waiting.iter().filter(|it| it.reason == coming);
            waiting.map(|it| it.pods.len()).sum()
        };
        self.unawaited = (report.groups.iter())
            // Unfilled units may all be for one weighted node.
            .filter(|it| (it.arriving + it.unfilled.min(1)) as usize > awaiting(&it.id))
            .map(|it| it.id.clone())
            .collect();
        for ((_, topic), proposal) in &mut self.proposals {
            proposal.stands = match topic {
                Topic::Growth if !proposal.pods.is_empty() => {
                    let is_pending = |key| {
                        cluster
                            .pods
                            .get(key)
                            .is_some_and(|pod| pod.node().is_none())
                    };
                    proposal.pods.iter().any(is_pending)
                }
                Topic::Member(name) => (report.kept.get(name)).is_none_or(|reason| {
                    !matches!(
                        reason,
                        KeepReason::Busy { .. }
                            | KeepReason::Blocked { .. }
                            | KeepReason::NoRoom { .. }
                    )
                }),
                Topic::Growth | Topic::Withdrawal => true,
            };
        }
    }

    /// What there is to tell of an action that is not carried out.
    pub fn action(&mut self, action: &Action, now: Time) -> Option<Record> {
        let (group, topic, change) = match action {
            Action::Grow(purchase) => {
                return self
                    .purchase(purchase, now)
                    .then(|| Record::WouldAct(action.clone()));
            }
            Action::Withdraw(withdrawal) => (
                &withdrawal.group,
                Topic::Withdrawal,
                -i64::from(withdrawal.units),
            ),
            Action::Terminate(ending) => {
                let name = ending
                    .node
                    .clone()
                    .unwrap_or_else(|| ending.instance.as_str().into());
                (
                    &ending.group,
                    Topic::Member(name),
                    -i64::from(ending.removal == Removal::Shrink),
                )
            }
            Action::EditNode { .. } | Action::Evict { .. } => return None,
        };
        self.propose(group, topic, change, now)
            .then(|| Record::WouldAct(action.clone()))
    }

    /// What there is to tell of a notice.
    pub fn notice(&mut self, notice: Notice, now: Time) -> Option<Record> {
        match notice {
            Notice::RemovalStarted {
                node, group, cause, ..
            } => self
                .propose(&group, Topic::Member(node.clone()), -1, now)
                .then_some(Record::WouldRemove { node, group, cause }),
            // These only follow from the writes that were not made.
            Notice::RemovalAbandoned { .. } | Notice::CleanedUp { .. } => None,
            other => Some(Record::Noticed(other)),
        }
    }

    /// Returns whether it is news.
    fn purchase(&mut self, Purchase { growth, pods, .. }: &Purchase, now: Time) -> bool {
        let (key, change) = (
            (growth.group.clone(), Topic::Growth),
            i64::from(growth.units),
        );
        let is_same = |proposal: &&mut Proposal| {
            proposal.change == change && proposal.pods == *pods && proposal.last_made < now
        };
        if !self.proposals.contains_key(&key)
            && let Some(proposal) = self.proposals.values_mut().find(is_same)
        {
            proposal.equals.insert(growth.group.clone());
            proposal.last_made = now;
            return false;
        }
        let news = self.propose(&growth.group, Topic::Growth, change, now);
        self.proposals
            .entry(key)
            .and_modify(|proposal| proposal.pods.clone_from(pods));
        news
    }

    /// Returns whether it is news.
    fn propose(&mut self, group: &GroupId, topic: Topic, change: i64, now: Time) -> bool {
        let key = (group.clone(), topic);
        if let Some(proposal) = self
            .proposals
            .get_mut(&key)
            .filter(|proposal| proposal.change == change)
        {
            (proposal.last_made, proposal.stands) = (now, true);
            return false;
        }
        self.proposals.insert(
            key,
            Proposal {
                change,
                first_made: now,
                last_made: now,
                overdue: false,
                pods: Vec::new(),
                equals: BTreeSet::new(),
                stands: true,
            },
        );
        true
    }

    /// Settles decisions against the groups as just read.
    pub fn compare(&mut self, groups: &[Arc<Group>], now: Time) -> Vec<Record> {
        let read = groups
            .iter()
            .map(|it| (it.id.clone(), it.clone()))
            .collect();
        let before = std::mem::replace(&mut self.groups, read);
        let mut verdicts = Vec::new();
        for group in groups {
            if let Some(before) = before.get(&group.id) {
                verdicts.extend(
                    self.resized(before, group, now)
                        .map(|it| (group.id.clone(), it)),
                );
            }
        }
        for (group, surplus) in self
            .surplus
            .extract_if(.., |_, it| now.since(it.since) >= SCALE_UP_TIMEOUT)
            .collect::<Vec<_>>()
        {
            let displaced =
                |rival: &GroupId| self.proposals.contains_key(&(rival.clone(), Topic::Growth));
            if surplus.rivals.iter().any(displaced) || self.has_spare(&group) {
                verdicts.push((group, (0, surplus.units)));
            }
        }
        for ((group, _), proposal) in &mut self.proposals {
            if proposal.change != 0
                && proposal.stands
                && !proposal.overdue
                && now.since(proposal.first_made) >= proposal.timeout()
            {
                proposal.overdue = true;
                verdicts.push((group.clone(), (proposal.change, 0)));
            }
        }
        let is_rival = |group: &GroupId| self.surplus.values().any(|it| it.rivals.contains(group));
        self.proposals.retain(|(group, _), proposal| {
            now.since(proposal.last_made) < proposal.timeout() || is_rival(group)
        });
        let record = |(group, (decided, seen))| Record::Compared {
            group,
            decided,
            seen,
        };
        verdicts.into_iter().map(record).collect()
    }

    /// The change that was decided and the one that was seen, as far as they can be judged yet.
    fn resized(&mut self, before: &Group, group: &Group, now: Time) -> Option<(i64, i64)> {
        let seen = i64::from(group.desired) - i64::from(before.desired);
        let decided = self.take_matching(&group.id, seen);
        if seen < 0 {
            let is_gone = |id| group.active().all(|it| it.id != id);
            let unneeded = (before.active().filter(|it| is_gone(it.id.clone())))
                .filter(|it| {
                    it.provider_id
                        .as_ref()
                        .is_some_and(|id| self.unneeded.contains_key(id))
                })
                .map(|it| i64::from(it.weight));
            // Those would have been removed too, once their timers had run out.
            return Some((decided.min(-unneeded.sum::<i64>()).max(seen), seen));
        }
        if seen > decided {
            let rivals = (self.proposals.iter())
                .filter(|((_, topic), proposal)| *topic == Topic::Growth && !proposal.overdue)
                .map(|((rival, _), _)| rival.clone())
                .filter(|rival| *rival != group.id);
            let surplus = self.surplus.entry(group.id.clone()).or_insert(Surplus {
                units: 0,
                since: now,
                rivals: rivals.collect(),
            });
            surplus.units += seen - decided;
        }
        (decided > 0).then_some((decided, decided))
    }

    /// Whether the last decision had no use for some of the group's nodes.
    fn has_spare(&self, group: &GroupId) -> bool {
        let instances = self
            .groups
            .get(group)
            .into_iter()
            .flat_map(|it| it.active());
        let mut ids = instances.filter_map(|it| it.provider_id.as_ref());
        self.unawaited.contains(group)
            || ids.any(|id| self.unneeded.get(id) == Some(&self.reviewed))
    }

    /// Takes as much of the decisions in the direction of a resize as accounts for it.
    fn take_matching(&mut self, group: &GroupId, seen: i64) -> i64 {
        let mut decided = 0i64;
        self.proposals.retain(|(of, _), proposal| {
            if (of != group && !proposal.equals.contains(group)) || proposal.change * seen <= 0 {
                return true;
            }
            let taken = proposal.change.abs().min((seen - decided).abs()) * seen.signum();
            (decided, proposal.change) = (decided + taken, proposal.change - taken);
            proposal.change != 0
        });
        decided
    }
}
