//! Reads groups, and then whatever they need that is due.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::GroupId;
use tokio::time::Instant;

use crate::{
    AwsProvider,
    api::{Failure, GroupReply, Priority},
    catalog::{Found, Lookup},
    fetch::STAGES,
    record::{ConfigRef, Version},
    schedule::{Demand, Due, Need, ROUND, Trigger},
    state::{Presence, State, Tracked},
};

/// Calls in a round for answers that are merely old. With two for the groups and two for the
/// versions of all templates, that makes six.
const SPARE_CALLS: usize = 2;

impl AwsProvider {
    pub(crate) async fn discover(&self) -> Result<(), Failure> {
        let stamp = self.state().stamp();
        let mut replies = BTreeMap::new();
        if !self.options.discovery.is_empty() {
            replies.extend(self.managed(self.api.groups_tagged(&self.options.discovery).await?));
        }
        // Asked for by name, a known group shows whether it has lost its tags or was only left out.
        let named = self.options.named.iter().map(|group| group.name.clone());
        let expected: BTreeSet<_> = named.chain(self.state().present()).collect();
        let unseen = expected
            .into_iter()
            .filter(|name| !replies.contains_key(name));
        let unseen: Vec<_> = unseen.collect();
        let by_name = self.api.groups_named(&unseen, Priority::Background).await?;
        let omitted = omitted(&unseen, &by_name);
        replies.extend(self.managed(by_name));
        let names: Vec<_> = {
            let mut state = self.state();
            let names: BTreeSet<_> = state
                .groups
                .keys()
                .chain(replies.keys())
                .chain(&unseen)
                .cloned()
                .collect();
            for name in &names {
                if !(omitted.contains(name) && state.omit(name, stamp)) {
                    state.take(name, replies.remove(name), stamp);
                }
                self.show(&mut state, name);
            }
            names.into_iter().collect()
        };
        self.renew_old_answers(&names).await;
        self.look_up(&names, Trigger::Discovery).await;
        self.read_prices().await;
        self.state().sweep(self.clock.now());
        self.unprotect_expired(&names).await;
        Ok(())
    }

    pub(crate) async fn poll(&self, ids: &BTreeSet<GroupId>) -> Result<(), Failure> {
        let names: Vec<_> = {
            let state = self.state();
            let known = |name: &String| {
                state
                    .groups
                    .get(name)
                    .is_some_and(|tracked| tracked.presence != Presence::Missing)
            };
            ids.iter().map(ToString::to_string).filter(known).collect()
        };
        self.read(&names, Priority::Background).await?;
        self.look_up(&names, Trigger::Poll).await;
        self.unprotect_expired(&names).await;
        Ok(())
    }

    /// Reads known groups and says how many came whole. Only discovery takes one to be gone.
    pub(crate) async fn read(
        &self,
        names: &[String],
        priority: Priority,
    ) -> Result<usize, Failure> {
        let stamp = self.state().stamp();
        let replies = self.api.groups_named(names, priority).await?;
        let (omitted, replies) = (omitted(names, &replies), self.managed(replies));
        let (mut state, mut whole) = (self.state(), 0);
        for name in omitted {
            state.omit(&name, stamp);
            self.show(&mut state, &name);
        }
        for (name, reply) in replies.into_iter().filter(|(name, _)| names.contains(name)) {
            whole += usize::from(matches!(reply, GroupReply::Whole(_)));
            state.take(&name, Some(reply), stamp);
            self.show(&mut state, &name);
        }
        Ok(whole)
    }

    fn managed(&self, replies: Vec<GroupReply>) -> BTreeMap<String, GroupReply> {
        let manages = |reply: &GroupReply| match reply {
            _ if self.options.named(reply.name()).is_some() => true,
            GroupReply::Whole(asg) => self.options.discovers(&asg.launch_settings.tags),
            GroupReply::Partial(name) => self.state().groups.contains_key(name),
        };
        replies
            .into_iter()
            .filter(manages)
            .map(|reply| (reply.name().to_owned(), reply))
            .collect()
    }

    /// Makes the lookups that these groups cannot wait for, and predicts from the answers.
    pub(crate) async fn look_up(&self, names: &[String], trigger: Trigger) {
        let mut due = Vec::new();
        for stage in STAGES {
            // One stage's answers name what the next must ask for.
            if stage == STAGES[0] || !due.is_empty() {
                due = self
                    .due(&self.state(), names, trigger)
                    .into_iter()
                    .filter(|(_, due)| *due == Due::Now)
                    .collect();
            }
            let wanted = |lookup: &&Lookup| {
                lookup.stage() == stage && (trigger != Trigger::ScaleUp || lookup.shapes_nodes())
            };
            self.fetch(
                due.iter()
                    .map(|(lookup, _)| lookup)
                    .filter(wanted)
                    .cloned()
                    .collect(),
            )
            .await;
        }
        let mut state = self.state();
        names.iter().for_each(|name| self.predict(&mut state, name));
    }

    pub(crate) fn asks(&self, lookup: &Lookup) -> bool {
        !(self.options.static_instance_list && matches!(lookup, Lookup::Type(_)))
    }

    fn due(&self, state: &State, names: &[String], trigger: Trigger) -> BTreeMap<Lookup, Due> {
        let mut all = BTreeMap::new();
        let now = self.clock.now();
        let demand = |tracked: &Tracked| tracked.demand(&state.catalog, now);
        let demands: Vec<_> = state.groups.values().filter_map(demand).collect();
        let period = |own: Demand| own.period(demands.iter().filter(|it| **it == own).count());
        for tracked in names.iter().filter_map(|name| state.groups.get(name)) {
            let need = Need {
                trigger,
                changed_at: tracked.changed_at,
                unfilled: demand(tracked).map(period),
                replacing: tracked
                    .shown
                    .as_ref()
                    .is_some_and(|group| group.conditions.replacing),
            };
            for lookup in tracked
                .needs(&state.catalog, now)
                .into_iter()
                .filter(|lookup| self.asks(lookup))
            {
                let due = state
                    .schedule
                    .due(&lookup, state.catalog.get(&lookup), need);
                if due != Due::No && all.get(&lookup) != Some(&Due::Now) {
                    all.insert(lookup, due);
                }
            }
        }
        all
    }

    /// Spends the round's allowance on answers that may have changed with no sign in their group.
    async fn renew_old_answers(&self, names: &[String]) {
        let mut old: Vec<_> = {
            let mut state = self.state();
            if state
                .last_spare_round
                .is_some_and(|at| at.elapsed() < ROUND)
            {
                return;
            }
            state.last_spare_round = Some(Instant::now());
            let spare = |(lookup, due)| {
                if let Due::Spare(since) = due {
                    Some((since, lookup))
                } else {
                    None
                }
            };
            self.due(&state, names, Trigger::Discovery)
                .into_iter()
                .filter_map(spare)
                .collect()
        };
        old.sort();
        let mut old: Vec<_> = old.into_iter().map(|(_, lookup)| lookup).collect();
        for version in [Version::Latest, Version::Default] {
            let checked = self.check_versions(&old, version).await;
            old.retain(|lookup| !checked.contains(lookup));
        }
        let mut calls = 0;
        old.retain(|lookup| {
            let aliased = matches!(self.state().catalog.get(lookup), Some(Found::Config(config)) if config.aliased);
            calls += 1 + usize::from(aliased);
            calls <= SPARE_CALLS
        });
        self.fetch(old).await;
    }

    /// Checks many floating templates with one call, reads those that moved, and says which it covered.
    async fn check_versions(&self, old: &[Lookup], version: Version) -> BTreeSet<Lookup> {
        let known = |lookup: &Lookup| match (lookup, self.state().catalog.get(lookup)?) {
            (Lookup::Config(ConfigRef::Template(wanted)), Found::Config(config))
                if wanted.version == version && !config.aliased =>
            {
                Some((lookup.clone(), config.identity.clone()))
            }
            _ => None,
        };
        let floating: Vec<_> = old.iter().filter_map(known).collect();
        if floating.len() < 2 {
            return BTreeSet::new();
        }
        let began = Instant::now();
        // On failure they take turns with the other old answers, and report for themselves.
        let heads = self.api.template_heads(version).await.unwrap_or_default();
        let (mut checked, mut moved) = (BTreeSet::new(), Vec::new());
        for (lookup, identity) in floating {
            let ConfigRef::Template(identity) = identity else {
                continue;
            };
            match heads.iter().find(|head| head.same_template(&identity)) {
                Some(head) if head.version == identity.version => {
                    self.state().schedule.record(lookup.clone(), began, None)
                }
                Some(_) => moved.push(lookup.clone()),
                None => continue,
            }
            checked.insert(lookup);
        }
        self.fetch(moved).await;
        checked
    }
}

fn omitted(asked: &[String], replies: &[GroupReply]) -> BTreeSet<String> {
    let is_omitted = |name: &&String| replies.iter().all(|reply| reply.name() != *name);
    asked.iter().filter(is_omitted).cloned().collect()
}
