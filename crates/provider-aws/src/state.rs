//! All that the provider remembers, and the groups that it shows from that.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use plimsoll_model::{ClockSkew, Group, Problem, Time, ZoneChoice};
use tokio::time::Instant;

use crate::{
    AwsProvider,
    api::{Action, GroupReply, Kind},
    balance,
    catalog::{Catalog, Lookup},
    describe,
    expectations::{Expectations, Released},
    notices::Queue,
    predict::{Prediction, Resolved, running_types},
    prices::PriceReads,
    record::{Asg, ConfigRef, LaunchSettings},
    schedule::{Demand, Schedule},
    warning,
    write::TemporaryProtection,
};

/// How long after its last change a group may still be in a managed update or a paused refresh.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A group that replies have left out for this long is neither grown nor shrunk,
const DOUBTED_AFTER: Duration = Duration::from_secs(20);
/// and after this long it is taken to be deleted.
const GONE_AFTER: Duration = Duration::from_mins(5);
/// AWS has acted on new demand within this time, in one zone at least.
const FIRST_ATTEMPT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct State {
    pub groups: BTreeMap<String, Tracked>,
    pub catalog: Catalog,
    pub schedule: Schedule,
    /// Of AWS's clock.
    pub skew: ClockSkew,
    pub reads_begun: u64,
    pub last_spare_round: Option<Instant>,
    /// Since when this process has been allowed to write, as far as it has looked.
    pub writable_since: Option<Instant>,
    /// The last leader's, by group, until that group is next read.
    pub inherited_protection: BTreeMap<String, TemporaryProtection>,
    /// Set under `--aws-live-prices`.
    pub price_reads: Option<PriceReads>,
    pub(crate) queue: Option<Queue>,
}

/// When a read began. The serial orders reads that begin in the same instant.
#[derive(Clone, Copy, Debug)]
pub struct ReadStamp {
    pub began: Instant,
    pub serial: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    Listed,
    /// The last reply about it was incomplete, so what is known of it is older.
    Partial,
    /// Replies have left it out, from the first of these times to the second.
    Omitted(Instant, Instant),
    #[default]
    Missing,
}

#[derive(Debug, Default)]
pub struct Tracked {
    /// As last read, uncorrected.
    pub read: Asg,
    pub presence: Presence,
    serial: u64,
    pub expectations: Expectations,
    pub released: Released,
    pub changed_at: Option<Instant>,
    /// The last sign of a rolling update: new settings, their first instance, or one going soon after.
    rolled_at: Option<Instant>,
    /// When AWS was last seen to have been given more to launch.
    pub demanded_at: Option<Instant>,
    /// When the group as shown last came to lack more instances.
    awaited_since: Option<Instant>,
    predicted: Option<(PredictionInputs, Prediction)>,
    pub shown: Option<Arc<Group>>,
    /// Held for the whole of a write. It holds when the last read for a write began.
    pub writer: Arc<tokio::sync::Mutex<Option<Instant>>>,
    pub protection: Option<TemporaryProtection>,
    pub no_named_zone_until: Option<Instant>,
}

/// What a prediction was made from.
#[derive(Debug, PartialEq)]
struct PredictionInputs {
    launch_settings: LaunchSettings,
    running_types: Vec<String>,
    revision: u64,
    withheld: bool,
}

impl Tracked {
    fn take(&mut self, asg: Asg, stamp: ReadStamp) {
        let previous = (!self.read.name.is_empty() && self.presence != Presence::Missing)
            .then_some(&self.read);
        if previous.map_or_else(|| looks_unsettled(&asg), |previous| *previous != asg) {
            self.changed_at = Some(stamp.began);
        }
        let lost_one = |previous: &Asg| {
            previous
                .members
                .iter()
                .any(|old| asg.member(&old.id).is_none())
        };
        let is_novel = |previous: &Asg| {
            let known: BTreeSet<_> = previous.members.iter().map(|old| &old.config).collect();
            asg.members.iter().any(|new| !known.contains(&new.config))
        };
        let rolls = |previous: &Asg| {
            previous.launch_settings != asg.launch_settings
                || is_novel(previous)
                || (self.may_be_rolling() && lost_one(previous))
        };
        if previous.map_or_else(|| looks_unsettled(&asg), rolls) {
            self.rolled_at = Some(stamp.began);
        }
        if previous.is_none_or(|previous| unfilled(&asg) > unfilled(previous)) {
            self.demanded_at = Some(stamp.began);
        }
        self.expectations
            .take_read(previous.map(Asg::reading), asg.reading(), stamp.began);
        self.released.take_read(stamp.began);
        (self.read, self.presence) = (asg, Presence::Listed);
    }

    /// Whether the prediction rests on the group's settings as last read.
    pub fn is_predicted(&self) -> bool {
        self.predicted
            .as_ref()
            .is_some_and(|(inputs, _)| inputs.launch_settings == self.read.launch_settings)
    }

    pub fn prediction(&self) -> Option<&Prediction> {
        self.predicted.as_ref().map(|(_, prediction)| prediction)
    }

    pub fn needs(&self, catalog: &Catalog, now: Time) -> BTreeSet<Lookup> {
        if self.presence == Presence::Missing {
            return BTreeSet::new();
        }
        let name = &self.read.name;
        let mut needs = Resolved::new(&self.read, catalog).needs;
        needs.insert(Lookup::Activities(name.clone()));
        needs.extend(self.read.warm_pool.map(|_| Lookup::WarmPool(name.clone())));
        let refreshed_at = catalog
            .history(name)
            .and_then(|history| history.refreshed_at);
        if catalog.refreshing(name) == Some(&true)
            || refreshed_at.is_some_and(|at| now.since(at) < LONGEST_PAUSE)
        {
            needs.insert(Lookup::Refresh(name.clone()));
        }
        needs
    }

    /// `None` if it has no unfilled demand.
    pub fn demand(&self, catalog: &Catalog, now: Time) -> Option<Demand> {
        let lacking =
            (self.shown.as_ref()).map_or_else(|| unfilled(&self.read), |it| it.unfilled());
        if lacking == 0 {
            return None;
        }
        let age = self.awaited_since.map_or(Duration::ZERO, |at| at.elapsed());
        let history = catalog.history(&self.read.name);
        let failures = || {
            let all = history.iter().flat_map(|history| &history.failures);
            all.filter(|failure| now.since(failure.at) <= age + Duration::from_secs(2))
        };
        let has_failed_in = |zone: &String| {
            failures().any(|failure| failure.zone.as_deref().is_none_or(|it| it == zone))
        };
        let has_failed = failures().next().is_some();
        Some(match age < FIRST_ATTEMPT {
            true if !has_failed || !self.read.launch_settings.zones.iter().all(has_failed_in) => {
                Demand::New
            }
            _ if has_failed => Demand::Failed,
            _ => Demand::Waiting,
        })
    }

    fn predict(&mut self, catalog: &Catalog, withheld: bool) {
        let running_types = running_types(&self.read)
            .into_iter()
            .map(String::from)
            .collect();
        let inputs = PredictionInputs {
            launch_settings: self.read.launch_settings.clone(),
            running_types,
            revision: catalog.revision(),
            withheld,
        };
        if self
            .predicted
            .as_ref()
            .is_some_and(|(old, _)| *old == inputs)
        {
            return;
        }
        let mut prediction = Prediction::new(&self.read, catalog);
        if withheld {
            prediction = prediction.withheld();
        }
        if let Some(old) = self
            .prediction()
            .filter(|old| old.launch == prediction.launch)
        {
            prediction.launch = old.launch.clone();
        }
        self.predicted = Some((inputs, prediction));
    }

    fn can_name_zone(&self) -> bool {
        let launch_settings = &self.read.launch_settings;
        // With unlike weights a launch can overshoot what was asked, and AWS would end another instance.
        let machines = self
            .prediction()
            .map_or(&[][..], |prediction| &prediction.launch.machines);
        launch_settings.zones.len() > 1
            && machines
                .windows(2)
                .all(|pair| pair[0].weight == pair[1].weight)
            && matches!(launch_settings.config, Some(ConfigRef::Template(_)))
            && self.read.warm_pool.is_none()
            && !launch_settings
                .distribution
                .is_some_and(|split| split.mixes_markets())
            && self
                .no_named_zone_until
                .is_none_or(|until| until <= Instant::now())
    }

    fn may_be_rolling(&self) -> bool {
        self.rolled_at
            .is_some_and(|at| at.elapsed() < LONGEST_PAUSE)
    }

    /// EKS updates a group by replacing the instances of earlier template versions.
    fn seems_updating(&self, group: &Group, catalog: &Catalog) -> bool {
        self.read
            .launch_settings
            .node_group()
            .is_some_and(|managed| catalog.node_group(&managed).is_none())
            && self.may_be_rolling()
            && group
                .active()
                .any(|instance| !group.launched_as_now(instance))
    }
}

fn unfilled(asg: &Asg) -> u32 {
    let active = asg.members.iter().filter(|member| member.state.is_active());
    active.fold(asg.desired, |left, member| {
        left.saturating_sub(member.weight.unwrap_or(1))
    })
}

/// Whether a group seen for the first time may be in the middle of something.
fn looks_unsettled(asg: &Asg) -> bool {
    let unlike = asg
        .members
        .windows(2)
        .any(|pair| pair[0].config != pair[1].config);
    let surplus = asg.members.len() > asg.desired as usize;
    unlike
        || surplus
        || asg
            .members
            .iter()
            .any(|member| member.state != plimsoll_model::InstanceState::Running)
}

impl State {
    pub fn stamp(&mut self) -> ReadStamp {
        self.reads_begun += 1;
        ReadStamp {
            began: Instant::now(),
            serial: self.reads_begun,
        }
    }

    /// Takes in what a read said of a group, unless a later read has overtaken it.
    pub fn take(&mut self, name: &str, reply: Option<GroupReply>, stamp: ReadStamp) {
        let tracked = self.groups.entry(name.into()).or_default();
        if stamp.serial < tracked.serial {
            return;
        }
        tracked.serial = stamp.serial;
        match reply {
            Some(GroupReply::Whole(asg)) => {
                self.catalog.learn_zone_ids(&asg);
                tracked.take(*asg, stamp);
            }
            Some(GroupReply::Partial(_)) => tracked.presence = Presence::Partial,
            None => (tracked.presence, tracked.read) = (Presence::Missing, Asg::default()),
        }
        tracked.read.name = name.into();
    }

    /// Notes that a reply left out a group that was asked for, and says whether it is still believed
    /// to exist. Forgetting it would forget its nodes on their way, and they would be bought again.
    pub fn omit(&mut self, name: &str, stamp: ReadStamp) -> bool {
        let Some(tracked) = self.groups.get_mut(name) else {
            return false;
        };
        let since = match tracked.presence {
            Presence::Missing => return false,
            _ if stamp.serial < tracked.serial => return true,
            Presence::Omitted(since, _) => since,
            _ => stamp.began,
        };
        tracked.presence = Presence::Omitted(since, stamp.began);
        !tracked.read.deleting && stamp.began - since < GONE_AFTER
    }

    /// The groups that are believed to exist.
    pub fn present(&self) -> Vec<String> {
        let present = (self.groups.iter()).filter(|(_, it)| it.presence != Presence::Missing);
        present.map(|(name, _)| name.clone()).collect()
    }

    /// Forgets groups that are gone, and what only they needed.
    pub fn sweep(&mut self, now: Time) {
        self.groups.retain(|_, tracked| {
            tracked.presence != Presence::Missing
                || tracked.shown.is_some()
                || Arc::strong_count(&tracked.writer) > 1
                || !tracked.expectations.is_spent(Instant::now())
        });
        let needed: BTreeSet<_> = self
            .groups
            .values()
            .flat_map(|tracked| tracked.needs(&self.catalog, now))
            .collect();
        self.catalog.retain(|lookup| needed.contains(lookup));
        self.schedule.retain(|lookup| needed.contains(lookup));
    }
}

impl AwsProvider {
    /// Predicts afresh if there is cause, once the group's lookups have been tried, and shows it.
    pub(crate) fn predict(&self, state: &mut State, name: &str) {
        let State {
            groups,
            catalog,
            schedule,
            ..
        } = state;
        let Some(tracked) = groups.get_mut(name) else {
            return;
        };
        let withheld = tracked
            .needs(catalog, self.clock.now())
            .iter()
            .any(|lookup| {
                lookup.shapes_nodes()
                    && self.asks(lookup)
                    && catalog.get(lookup).is_none()
                    && schedule.is_pending(lookup)
            });
        tracked.predict(catalog, withheld);
        self.show(state, name);
    }

    /// The same for every group that has been predicted.
    pub(crate) fn predict_all(&self, state: &mut State) {
        let predicted = state.groups.iter().filter(|(_, it)| it.is_predicted());
        let names: Vec<_> = predicted.map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.predict(state, name));
    }

    /// Brings what [`plimsoll_provider::Provider::groups`] gives up to date.
    pub(crate) fn show(&self, state: &mut State, name: &str) {
        let Some(tracked) = state.groups.get(name) else {
            return;
        };
        let group = self.assemble(state, tracked);
        if let Some(tracked) = state
            .groups
            .get_mut(name)
            .filter(|tracked| tracked.shown.as_deref() != group.as_ref())
        {
            if group.as_ref().map(Group::unfilled) > tracked.shown.as_deref().map(Group::unfilled) {
                tracked.awaited_since = Some(Instant::now());
            }
            tracked.shown = group.map(Arc::new);
        }
    }

    fn assemble(&self, state: &State, tracked: &Tracked) -> Option<Group> {
        let (prediction, now) = (tracked.prediction()?, self.clock.now());
        let bounds = self.options.named(&tracked.read.name);
        if tracked.presence == Presence::Missing {
            return Some(describe::missing(&bounds?.name, prediction.launch.clone()));
        }
        let mut asg = tracked.read.clone();
        (asg.desired, asg.members) = tracked.expectations.correct(tracked.read.reading());
        tracked.released.correct(&mut asg);
        if let Some(protection) = &tracked.protection {
            protection.hide(&mut asg);
        }
        let mut group = describe::group(&asg, prediction, &state.catalog, bounds, now);
        group.conditions.replacing |= tracked.seems_updating(&group, &state.catalog);
        group.conditions.writes_frozen = tracked.expectations.has_unconfirmed_write();
        // Unfilled demand goes to the thin zone. Without it AZRebalance would move a node there, as
        // soon as the protection is lifted.
        group.conditions.shields_withdrawal = self.options.protect_during_withdrawal
            && !self.api.is_denied(Action::PROTECT)
            && !balance::is_due_to_rebalance(&group);
        if self.options.launch_instances
            && tracked.can_name_zone()
            && !self.api.is_denied(Action::LAUNCH)
        {
            group.zone_choice = ZoneChoice::Named;
        }
        group.problems.extend(
            tracked
                .needs(&state.catalog, now)
                .iter()
                .filter_map(|lookup| unread(state, lookup)),
        );
        if tracked.presence == Presence::Partial {
            group.problems.push(warning(
                "incomplete-reply",
                "AWS last described it without its sizes",
                "none needed unless it lasts",
            ));
        }
        if matches!(tracked.presence, Presence::Omitted(first, last) if last - first >= DOUBTED_AFTER)
        {
            // No write can be made, so pods must not wait for one.
            group.max = group.desired.max(group.min);
            group.conditions.terminations_suspended = true;
            group.problems.push(warning(
                "omitted-group",
                "AWS's replies leave it out, so it is held at the size last read",
                "none needed if it was deleted; it is forgotten after five minutes",
            ));
        }
        Some(group)
    }
}

/// A denial is reported once for all groups, and the built-in table stands in for a type.
fn unread(state: &State, lookup: &Lookup) -> Option<Problem> {
    let failure = state
        .schedule
        .failure(lookup)
        .filter(|failure| failure.kind != Kind::Denied)?;
    let matters = failure.is_lasting() || state.catalog.get(lookup).is_none();
    (matters && !matches!(lookup, Lookup::Type(_))).then(|| {
        let fix = if failure.is_lasting() {
            "check that it exists and is shared with this account"
        } else {
            "check that the service can be reached; it is retried"
        };
        warning(
            "unreadable",
            format!("{lookup} could not be read: {failure}"),
            fix,
        )
    })
}
