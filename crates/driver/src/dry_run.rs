//! Compares what a dry run decides with the resizes that another autoscaler makes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{Group, GroupId, Name, ObjectKey, Removal, Time};
use plimsoll_planner::{Action, Notice, Purchase};

use crate::Record;

/// How long the other autoscaler has to follow a decision. A removal may take a whole drain.
const GROW_PATIENCE: Duration = Duration::from_mins(3);
const SHRINK_PATIENCE: Duration = Duration::from_mins(15);

/// What in a group a decision is about. Nothing comes of it in a dry run, so it is made again and
/// again, and counts once.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Growth,
    Withdrawal,
    Member(Name),
}

struct Wish {
    change: i64,
    first_made: Time,
    last_made: Time,
    /// It has been counted as a difference.
    overdue: bool,
    /// The pods that a purchase is for.
    pods: Vec<ObjectKey>,
    /// Other groups that have won the same purchase, as ties are broken at random.
    equals: BTreeSet<GroupId>,
}

impl Wish {
    fn patience(&self) -> Duration {
        if self.change > 0 {
            GROW_PATIENCE
        } else {
            SHRINK_PATIENCE
        }
    }
}

#[derive(Default)]
pub(crate) struct Comparison {
    wishes: BTreeMap<(GroupId, Topic), Wish>,
    sizes: BTreeMap<GroupId, u32>,
}

impl Comparison {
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
        self.wish(group, topic, change, now)
            .then(|| Record::WouldAct(action.clone()))
    }

    /// What there is to tell of a notice.
    pub fn notice(&mut self, notice: Notice, now: Time) -> Option<Record> {
        match notice {
            Notice::RemovalStarted {
                node, group, cause, ..
            } => self
                .wish(&group, Topic::Member(node.clone()), -1, now)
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
        let is_same =
            |wish: &&mut Wish| wish.change == change && wish.pods == *pods && wish.last_made < now;
        if !self.wishes.contains_key(&key)
            && let Some(wish) = self.wishes.values_mut().find(is_same)
        {
            wish.equals.insert(growth.group.clone());
            wish.last_made = now;
            return false;
        }
        let news = self.wish(&growth.group, Topic::Growth, change, now);
        self.wishes
            .entry(key)
            .and_modify(|wish| wish.pods.clone_from(pods));
        news
    }

    /// Returns whether it is news.
    fn wish(&mut self, group: &GroupId, topic: Topic, change: i64, now: Time) -> bool {
        let key = (group.clone(), topic);
        if let Some(wish) = self
            .wishes
            .get_mut(&key)
            .filter(|wish| wish.change == change)
        {
            wish.last_made = now;
            return false;
        }
        self.wishes.insert(
            key,
            Wish {
                change,
                first_made: now,
                last_made: now,
                overdue: false,
                pods: Vec::new(),
                equals: BTreeSet::new(),
            },
        );
        true
    }

    /// Settles decisions against the groups as just read.
    pub fn compare(&mut self, groups: &[Arc<Group>], now: Time) -> Vec<Record> {
        let sizes = groups
            .iter()
            .map(|group| (group.id.clone(), group.desired))
            .collect();
        let before = std::mem::replace(&mut self.sizes, sizes);
        let mut records = Vec::new();
        for group in groups {
            let seen = before
                .get(&group.id)
                .map_or(0, |size| i64::from(group.desired) - i64::from(*size));
            if seen != 0 {
                let decided = self.take_matching(&group.id, seen);
                records.push(Record::Compared {
                    group: group.id.clone(),
                    decided,
                    seen,
                });
            }
        }
        for ((group, _), wish) in &mut self.wishes {
            if wish.change != 0 && !wish.overdue && now.since(wish.first_made) >= wish.patience() {
                wish.overdue = true;
                records.push(Record::Compared {
                    group: group.clone(),
                    decided: wish.change,
                    seen: 0,
                });
            }
        }
        self.wishes
            .retain(|_, wish| now.since(wish.last_made) < wish.patience());
        records
    }

    /// Takes decisions in the direction of a resize until they account for it, and sums them.
    fn take_matching(&mut self, group: &GroupId, seen: i64) -> i64 {
        let mut decided = 0i64;
        self.wishes.retain(|(of, _), wish| {
            let matches = (of == group || wish.equals.contains(group))
                && wish.change.signum() == seen.signum()
                && decided.abs() < seen.abs();
            if matches {
                decided += wish.change;
            }
            !matches
        });
        decided
    }
}
