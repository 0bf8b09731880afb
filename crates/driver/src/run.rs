//! The loop.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use plimsoll_cluster::{Change, Kind, Object, Relevance, Store, Term, UNAVAILABLE};
use plimsoll_flags::Config;
use plimsoll_model::{Group, ObjectKey, Placement, ProviderId};
use plimsoll_provider::{ObserveError, Scope};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Milestone, Monitor, Parts, Ports, Record, Role,
    clock::{ClusterClock, Drift},
    debounce::SOON,
    poll::Poller,
    reporter::Reporter,
    session::{Context, Done, Session},
    watches::{Sign, Watches},
};

/// The most changes taken in before anything else gets a turn.
const BATCH: usize = 4096;
/// The longest sleep, so that the health check can tell a sleeping loop from a stuck one.
const MAX_SLEEP: Duration = Duration::from_mins(1);
/// How often a leader whose lease has lapsed looks whether it has been renewed.
const FENCED_RECHECK: Duration = Duration::from_millis(500);
/// How long writes in flight get at shutdown. A pod has 30 seconds by default.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs the planner against a cluster and a provider.
#[doc(alias("Autoscaler", "ControlLoop"))]
pub struct Driver {
    config: Config,
    seed: u64,
    ports: Ports,
    changes: mpsc::Receiver<Change>,
    store: Store,
    watches: Watches,
    drift: Drift,
    poller: Poller,
    reporter: Reporter,
    session: Option<Session>,
    /// What the last session had learned, for when there is no status ConfigMap to keep it.
    learned: Option<String>,
    /// The ConfigMaps as the provider was last given them.
    configured: BTreeMap<ObjectKey, BTreeMap<String, String>>,
}

enum Wake {
    Read(Scope, Result<(), ObserveError>),
    Done(Done),
    Change(Change),
    Other,
}

impl Driver {
    pub fn new(config: &Config, parts: Parts) -> (Self, Monitor) {
        let Parts {
            provider,
            api,
            leadership,
            changes,
            clock,
            seed,
            expander,
            observer,
        } = parts;
        let ports = Ports {
            provider,
            api,
            leadership,
            clock: ClusterClock::new(clock),
            expander,
        };
        let reporter = Reporter::new(config, ports.clone(), observer);
        let monitor = reporter.monitor.clone();
        let driver = Self {
            config: config.clone(),
            seed,
            changes,
            store: Store::default(),
            watches: Watches::new(),
            drift: Drift::default(),
            poller: Poller::new(ports.provider.clone()),
            reporter,
            ports,
            session: None,
            learned: None,
            configured: BTreeMap::new(),
        };
        (driver, monitor)
    }

    /// Has the status ConfigMap show these flags, so that commands need not be given them again.
    pub fn publish_flags(&self, flags: Vec<String>) {
        self.reporter.monitor.state().flags = Some(flags);
    }

    /// Runs until `stop` is cancelled, then lets writes in flight end, saves what it knows and
    /// releases the lease. Dropping the future instead is a crash: every task ends where it stands.
    pub async fn run(mut self, stop: CancellationToken) {
        let mut terms = self.ports.leadership.terms();
        loop {
            let term = *terms.borrow_and_update();
            let deadline = self.turn(term);
            let wake = tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Ok(()) = terms.changed() => Wake::Other,
                Some(done) = async { self.session.as_mut()?.next().await } => Wake::Done(done),
                Some((scope, result)) = self.poller.next() => Wake::Read(scope, result),
                change = self.changes.recv() => match change {
                    Some(change) => Wake::Change(change),
                    None => break,
                },
                () = sleep_until(deadline) => Wake::Other,
            };
            let mut first = None;
            match wake {
                Wake::Read(scope, result) => self.groups_read(&scope, result),
                Wake::Done(done) => self
                    .with_session(|session, context| session.finished(done, context))
                    .unwrap_or(()),
                Wake::Change(change) => first = Some(change),
                Wake::Other => {}
            }
            // Whatever woke the loop, it goes on from the freshest cluster there is.
            self.take_changes(first);
        }
        self.shut_down().await;
    }

    /// Does what is due, and says when to wake.
    fn turn(&mut self, term: Option<Term>) -> Instant {
        self.follow_server_clock();
        self.follow_leadership(term);
        self.poller.start_due();
        let check_due = self.check_watches();
        let session_due =
            if self.session.is_none() || !self.store.synced() || !self.poller.is_fresh() {
                None
            } else if self.config.dry_run || self.ports.leadership.may_write() {
                self.with_session(Session::turn).flatten()
            } else {
                Some(Instant::now() + FENCED_RECHECK)
            };
        let deadline = [session_due, check_due, self.poller.due()]
            .into_iter()
            .flatten()
            .fold(Instant::now() + MAX_SLEEP, Ord::min);
        let mut state = self.reporter.monitor.state();
        (state.last_turn, state.health.next_turn) = (self.ports.clock.now(), deadline);
        let health = &state.health;
        if health.synced && health.cloud_failure.is_none() && health.cluster_failure.is_none() {
            state.last_success = state.last_turn;
        }
        deadline
    }

    /// A reply comes before any lease or list, so the clock is set before anything is timed by it.
    fn follow_server_clock(&mut self) {
        let (clock, server) = (&self.ports.clock, self.ports.api.time());
        if (server.is_some() || self.store.synced())
            && let Some(problem) = clock.set(server.clone())
        {
            self.reporter.tell(&Record::Found {
                group: None,
                problem,
            });
        }
        if let Some(server) = server {
            self.drift.observe(clock.now(), server);
        }
    }

    /// Says when a watch is next to be checked.
    fn check_watches(&mut self) -> Option<Instant> {
        let was_stale = self.watches.is_stale();
        let check = || self.watches.check(&self.store, &*self.ports.api);
        let due = self.store.synced().then(check).flatten();
        if was_stale != self.watches.is_stale() {
            self.plan_within(SOON);
        }
        due
    }

    fn with_session<T>(
        &mut self,
        work: impl FnOnce(&mut Session, &mut Context<'_>) -> T,
    ) -> Option<T> {
        let mut context = Context {
            cluster: self.store.cluster(),
            details: self.store.details(),
            stale_watch: self.watches.is_stale(),
            reporter: &mut self.reporter,
            poller: &mut self.poller,
        };
        Some(work(self.session.as_mut()?, &mut context))
    }

    /// A new term's session begins only when the last one's writes have ended.
    fn follow_leadership(&mut self, term: Option<Term>) {
        if let Some(session) = self
            .session
            .as_mut()
            .filter(|session| Some(session.term) != term)
        {
            session.close();
        }
        if let Some(session) = self.session.take_if(|session| session.is_over()) {
            self.learned = Some(session.learned());
            self.poller.follow(&Default::default());
            self.take_role(Role::Standby);
        }
        if let (None, Some(term)) = (&self.session, term) {
            self.take_role(if self.config.dry_run {
                Role::DryRun
            } else {
                Role::Leader
            });
            self.poller.start_afresh();
            let learned = self.learned.take();
            let inputs = (&self.config, self.seed);
            self.session = Some(Session::begin(
                term,
                inputs,
                &self.ports,
                learned.as_deref(),
                &mut self.reporter,
            ));
        }
    }

    fn take_role(&mut self, role: Role) {
        match role {
            Role::Standby => self.reporter.tell(&Record::StandingBy),
            Role::Leader => self.reporter.tell(&Record::Leading),
            Role::DryRun => {}
        }
        let mut state = self.reporter.monitor.state();
        (state.role, state.report) = (role, None);
    }

    fn plan_within(&mut self, delay: Duration) {
        if let Some(session) = &mut self.session {
            session.debounce.plan_within(delay);
        }
    }

    fn take_changes(&mut self, mut first: Option<Change>) {
        let (mut relevance, mut notable) = (Relevance::None, false);
        let mut of_pods = Relevance::None;
        let (mut come, mut gone) = (Vec::new(), Vec::new());
        let was_stale = self.watches.is_stale();
        self.follow_server_clock();
        for _ in 0..BATCH {
            let Some(mut change) = first.take().or_else(|| self.changes.try_recv().ok()) else {
                break;
            };
            self.drift.convert(&mut change, self.store.cluster());
            if self.session.is_some() && self.store.synced() {
                self.note_arrivals(&change, &mut come, &mut gone);
            }
            notable |= match &change {
                Change::Upsert(kind, ..) | Change::Delete(kind, _) => *kind == Kind::ConfigMap,
                _ => true,
            };
            let sign = Sign::of(&change);
            let most = match &change {
                Change::Upsert(Kind::Pod, ..) | Change::Delete(Kind::Pod, _) => &mut of_pods,
                _ => &mut relevance,
            };
            let effect = self.store.apply(change);
            *most = effect.max(*most);
            if let Some(problem) =
                sign.and_then(|sign| self.watches.note(sign, effect, &*self.ports.api))
            {
                self.reporter.tell(&Record::Found {
                    group: None,
                    problem,
                });
            }
        }
        if was_stale != self.watches.is_stale() {
            (relevance, notable) = (Relevance::Urgent, true);
        }
        self.poller.check_nodes(&come, &gone);
        if notable {
            self.configure_provider();
            self.publish_cluster_state();
        }
        let Some(Session { debounce, .. }) = &mut self.session else {
            return;
        };
        match (relevance, of_pods) {
            (Relevance::None, Relevance::None) => {}
            (Relevance::Urgent, _) => debounce.plan_for_change(),
            (_, Relevance::Urgent) => debounce.plan_for_pods(),
            _ => debounce.plan_within(self.config.planner.scan_interval),
        }
    }

    /// Notes nodes that come and go, and waiting pods that get bound, before the store forgets.
    fn note_arrivals(
        &mut self,
        change: &Change,
        come: &mut Vec<ProviderId>,
        gone: &mut Vec<ProviderId>,
    ) {
        let cluster = self.store.cluster();
        let provider_id = |name: &str| {
            cluster
                .nodes
                .get(&name.into())
                .and_then(|node| node.provider_id.clone())
        };
        match change {
            Change::Upsert(_, _, Object::Node(node) | Object::DetailedNode(node, _))
                if node.provider_id != provider_id(&node.name) =>
            {
                come.extend(node.provider_id.clone());
            }
            Change::Delete(Kind::Node, key) => gone.extend(provider_id(&key.name)),
            Change::Upsert(_, key, Object::Pod(pod) | Object::DetailedPod(pod, _))
                if pod.node().is_some() =>
            {
                if let Some(Placement::Unschedulable { since }) =
                    cluster.pods.get(key).map(|old| &old.placement)
                {
                    let time = self.ports.clock.now().since(*since);
                    self.reporter.tell(&Record::Waited {
                        until: Milestone::Binding,
                        time,
                    });
                }
            }
            _ => {}
        }
    }

    fn configure_provider(&mut self) {
        if !self.store.synced() {
            return;
        }
        for key in self.ports.provider.config_maps() {
            let data = self
                .store
                .cluster()
                .config_maps
                .get(&key)
                .cloned()
                .unwrap_or_default();
            if self.configured.get(&key) != Some(&data) {
                self.ports.provider.configure(&key, &data);
                self.configured.insert(key, data);
            }
        }
    }

    fn publish_cluster_state(&self) {
        let mut problems = self.store.problems();
        problems.extend(self.watches.lasting().map(|(problem, _)| problem));
        let stale = self.watches.lasting().min_by_key(|(_, since)| *since);
        let unavailable = self
            .ports
            .api
            .problems()
            .into_iter()
            .find(|problem| problem.code == UNAVAILABLE);
        let mut state = self.reporter.monitor.state();
        state.health.synced |= self.store.synced();
        state.cluster_problems = problems;
        state.health.stale_watch = stale.map(|(problem, since)| (problem.message, since));
        let since = state
            .health
            .cluster_failure
            .as_ref()
            .map_or_else(Instant::now, |(_, since)| *since);
        state.health.cluster_failure = unavailable.map(|problem| (problem.message, since));
    }

    fn groups_read(&mut self, scope: &Scope, result: Result<(), ObserveError>) {
        let monitor = self.reporter.monitor.clone();
        let earlier_failure = monitor.state().health.cloud_failure.clone();
        match (result, earlier_failure) {
            (Err(error), earlier) => {
                let kind = std::mem::discriminant(&error);
                if earlier
                    .as_ref()
                    .is_none_or(|(earlier, _)| std::mem::discriminant(earlier) != kind)
                {
                    self.reporter
                        .tell(&Record::CloudUnreadable(error.to_string()));
                }
                let since = earlier.map_or_else(Instant::now, |(_, since)| since);
                monitor.state().health.cloud_failure = Some((error, since));
                return;
            }
            (Ok(()), Some(_)) => self.reporter.tell(&Record::CloudReadable),
            (Ok(()), None) => {}
        }
        let (groups, problems) = (self.ports.provider.groups(), self.ports.provider.problems());
        let (before, first, new_problems) = {
            let mut state = monitor.state();
            state.health.cloud_failure = None;
            (
                std::mem::replace(&mut state.groups, groups.clone()),
                !std::mem::replace(&mut state.health.cloud_ever_read, true),
                std::mem::replace(&mut state.provider_problems, problems.clone()) != problems,
            )
        };
        let ids = |groups: &[Arc<Group>]| {
            groups
                .iter()
                .map(|group| group.id.clone())
                .collect::<Vec<_>>()
        };
        if first || ids(&before) != ids(&groups) {
            self.reporter.tell(&Record::Managing(ids(&groups)));
        }
        if new_problems || before != groups {
            self.plan_within(SOON);
        }
        if *scope == Scope::All {
            self.publish_cluster_state();
        }
        self.with_session(|session, context| session.groups_read(context.reporter));
    }

    async fn shut_down(mut self) {
        if let Some(mut session) = self.session.take() {
            let mut context = Context {
                cluster: self.store.cluster(),
                details: self.store.details(),
                stale_watch: self.watches.is_stale(),
                reporter: &mut self.reporter,
                poller: &mut self.poller,
            };
            if timeout(HAND_OVER_TIMEOUT, session.hand_over(&mut context))
                .await
                .is_err()
            {
                self.reporter.failed(
                    "finish the writes in flight",
                    format!("they took over {HAND_OVER_TIMEOUT:?}"),
                );
            }
        }
        self.ports.leadership.release().await;
    }
}
