//! One term of leadership: its planner, and the work that comes of its plans.

mod requests;
mod tasks;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use plimsoll_cluster::Term;
use plimsoll_flags::Config;
use plimsoll_model::{
    Cluster, ClusterDetails, InstanceId, ObjectKey, Placement, RequestUpdate, Time, WriteError,
};
use plimsoll_planner::{Action, FreshCheck, Inputs, Outcome, Plan, Planner, Report};
pub(crate) use tasks::Done;
use tokio::{task::JoinSet, time::Instant};

use crate::{
    Milestone, Ports, Record, act,
    debounce::{AFTER_FAILURE, Debounce, SOON},
    dry_run::Comparison,
    poll::Poller,
    queue::Queue,
    reasons::{self, Reported},
    reporter::Reporter,
    status::StatusWriter,
};

/// Events expire after an hour, so those that explain a standing state are repeated.
const REMINDER_PERIOD: Duration = Duration::from_mins(15);
/// Groups are read once a minute, so a longer silence than this is an outage.
const READ_GAP: Duration = Duration::from_secs(90);
/// How long the first decision waits for a group that the last leader bought in and no read shows,
const GROUP_PATIENCE: Duration = Duration::from_secs(45);
/// and how often the groups are read meanwhile.
const GROUP_RECHECK: Duration = Duration::from_secs(3);

/// What outlives a session and is lent to it.
pub(crate) struct Context<'a> {
    pub cluster: &'a Cluster,
    pub details: &'a ClusterDetails,
    pub stale_watch: bool,
    pub reporter: &'a mut Reporter,
    pub poller: &'a mut Poller,
}

pub(crate) struct Session {
    pub term: Term,
    pub debounce: Debounce,
    ports: Ports,
    planner: Planner,
    queue: Queue,
    /// For the queued terminations of instances that have no node.
    fresh_checks: BTreeMap<InstanceId, FreshCheck>,
    /// The requests that are being written to, each with the write that is next.
    request_updates: BTreeMap<ObjectKey, Option<RequestUpdate>>,
    last_read: Time,
    /// The start of a gap in reads that the planner has yet to be told of.
    unread_since: Option<Time>,
    tasks: JoinSet<Done>,
    listening: JoinSet<()>,
    /// When the intents may next be saved; `None` while a save is in flight.
    next_save: Option<Instant>,
    asking: bool,
    learned_read: LearnedRead,
    status: Option<StatusWriter>,
    dry_run: Option<Comparison>,
    report: Option<Arc<Report>>,
    reported: Reported,
    reminded: Instant,
    groups_awaited_until: Option<Instant>,
    /// It starts nothing more, and ends with its last task.
    closing: bool,
}

/// How far the reading of what earlier leaders learned has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LearnedRead {
    /// The first decision waits for the first attempt.
    Awaited,
    /// What is stored must not be overwritten until it has been read.
    Failed,
    Done,
}

impl Session {
    /// `learned` is what this process knew in its last term.
    pub fn begin(
        term: Term,
        (config, seed): (&Config, u64),
        ports: &Ports,
        learned: Option<&str>,
        reporter: &mut Reporter,
    ) -> Self {
        let mut planner = Planner::with_options(
            config.planner.clone(),
            config.planner_options.clone(),
            ports.provider.conventions(),
            seed,
        );
        if let Some(Err(error)) = ports
            .leadership
            .load_state()
            .map(|state| planner.restore_intents(&state, ports.clock.now()))
        {
            reporter.failed("read the state on the Lease", error);
        }
        let mut session = Self {
            term,
            debounce: Debounce::at_once(),
            ports: ports.clone(),
            queue: Queue::new(planner.intents()),
            planner,
            fresh_checks: BTreeMap::new(),
            request_updates: BTreeMap::new(),
            last_read: ports.clock.now(),
            unread_since: None,
            tasks: JoinSet::new(),
            listening: JoinSet::new(),
            next_save: Some(Instant::now()),
            asking: false,
            learned_read: LearnedRead::Done,
            status: (config.reporting.write_status && !config.dry_run).then(StatusWriter::default),
            dry_run: config.dry_run.then(Comparison::default),
            report: None,
            reported: Reported::default(),
            reminded: Instant::now(),
            groups_awaited_until: None,
            closing: false,
        };
        if !config.dry_run {
            for (group, instances) in session.planner.temporarily_protected() {
                ports.provider.inherit_protection(group, instances);
            }
            session.listen();
        }
        if config.reporting.write_status {
            session.learned_read = LearnedRead::Awaited;
            session.read_learned();
        } else if let Some(learned) = learned {
            session.restore_learned(learned, reporter);
        }
        session
    }

    fn restore_learned(&mut self, text: &str, reporter: &mut Reporter) {
        if let Err(error) = self.planner.restore_learned(text) {
            reporter.failed("read what nodes have taught", error);
        }
    }

    pub fn learned(&self) -> String {
        self.planner.learned()
    }

    /// Does what is due, and says when something next will be.
    pub fn turn(&mut self, context: &mut Context<'_>) -> Option<Instant> {
        if self.closing || self.learned_read == LearnedRead::Awaited {
            return None;
        }
        if let Some(until) = self.awaits_groups() {
            context.poller.read_all_within(GROUP_RECHECK);
            return Some(until);
        }
        let is_due = |due: Option<Instant>| due.is_some_and(|due| due <= Instant::now());
        if is_due(self.debounce.due()) {
            self.plan(context);
        }
        if is_due(self.save_due()) {
            self.save_intents();
        }
        self.start_actions(context);
        if is_due(self.status_due()) {
            self.write_status(context);
        }
        if is_due(Some(self.reminded + REMINDER_PERIOD)) {
            self.remind(context);
        }
        [self.debounce.due(), self.save_due(), self.status_due()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Until when the first decision waits, as one without those groups would buy their nodes again.
    fn awaits_groups(&mut self) -> Option<Instant> {
        if self.report.is_some() {
            return None;
        }
        let until = *(self.groups_awaited_until).get_or_insert(Instant::now() + GROUP_PATIENCE);
        let groups = self.ports.provider.groups();
        // A group that is named and not found is shown with no room.
        let mut awaited = self.planner.awaited_groups();
        let shown = awaited.all(|id| groups.iter().any(|it| it.id == *id && it.max > 0));
        (!shown && Instant::now() < until).then_some(until)
    }

    fn save_due(&self) -> Option<Instant> {
        self.queue.unsaved().and(self.next_save)
    }

    fn status_due(&self) -> Option<Instant> {
        self.status.as_ref()?.due()
    }

    fn plan(&mut self, context: &mut Context<'_>) {
        let (started, now) = (Instant::now(), self.ports.clock.now());
        let groups = (self.ports.clock).convert_failures(self.ports.provider.groups());
        let group_details = self.ports.provider.group_details();
        let mut inputs = Inputs::new(context.cluster, &groups, now);
        inputs.cluster_details = context.details;
        inputs.group_details = &group_details;
        inputs.groups_unread_since = self.unread_since.take().or(self.read_gap(now));
        inputs.stale_watch = context.stale_watch;
        inputs.late_by = self.debounce.lateness();
        let mut decision = self.planner.decide(inputs);
        context.reporter.grounds.note(&mut decision);
        context.reporter.decided(inputs, self.planner.report());
        let Plan {
            actions,
            notices,
            question,
            changing,
            wake_at,
        } = decision.plan;
        context.poller.follow(&changing);
        if let Some(question) = question {
            self.ask(question);
        }
        if let Some(comparison) = &mut self.dry_run {
            comparison.review(self.planner.report(), context.cluster, now);
            let mut records: Vec<_> = notices
                .into_iter()
                .filter_map(|notice| comparison.notice(notice, now))
                .collect();
            for action in actions {
                records.extend(comparison.action(&action, now));
                self.planner.record(
                    &action,
                    &act::not_attempted(&action, "this is a dry run"),
                    now,
                );
            }
            records
                .iter()
                .for_each(|record| context.reporter.tell(record));
        } else {
            for notice in notices {
                context
                    .reporter
                    .announce(&Record::Noticed(notice), context.cluster);
            }
            self.fresh_checks.extend(decision.fresh_checks);
            self.edit_pods(decision.pod_edits);
            self.queue.push(self.planner.intents(), actions);
            (decision.request_updates.into_iter()).for_each(|update| self.update_request(update));
        }
        self.publish(context);
        let took = started.elapsed();
        context.reporter.tell(&Record::Planned { took });
        self.debounce.planned(took);
        if let Some(wake_at) = wake_at {
            self.debounce
                .plan_at_sustained_rate(wake_at.since(self.ports.clock.now()));
        }
    }

    fn publish(&mut self, context: &mut Context<'_>) {
        let report = Arc::new(self.planner.report().clone());
        for record in self.reported.news(
            self.report.as_deref(),
            &report,
            &self.ports.provider.problems(),
        ) {
            context.reporter.announce(&record, context.cluster);
        }
        let monitor = &context.reporter.monitor;
        monitor.state().count_taints(context.cluster);
        monitor.state().publish(report.clone());
        self.report = Some(report);
        if let Some(status) = &mut self.status {
            status.planned();
        }
    }

    fn remind(&mut self, context: &Context<'_>) {
        self.reminded = Instant::now();
        for record in self
            .report
            .iter()
            .flat_map(|report| reasons::standing(report))
        {
            context.reporter.emit(&record, context.cluster);
        }
    }

    fn read_gap(&self, now: Time) -> Option<Time> {
        Some(self.last_read).filter(|read| now.since(*read) > READ_GAP)
    }

    pub fn groups_read(&mut self, reporter: &mut Reporter) {
        let now = self.ports.clock.now();
        self.unread_since = self.unread_since.or(self.read_gap(now));
        self.last_read = now;
        if let Some(comparison) = &mut self.dry_run {
            for record in comparison.compare(&self.ports.provider.groups(), self.ports.clock.now())
            {
                reporter.tell(&record);
            }
        }
    }

    /// Gives the planner an action's outcome, and tells of it.
    fn settle(&mut self, action: Action, outcome: Outcome, context: &mut Context<'_>) {
        let now = self.ports.clock.now();
        self.planner.record(&action, &outcome, now);
        self.debounce.plan_within(match outcome {
            Outcome::WriteFailed(_) | Outcome::Failed(_) | Outcome::BudgetRefused(_) => {
                AFTER_FAILURE
            }
            _ => SOON,
        });
        if let (Some(group), Outcome::Resized(_) | Outcome::WriteFailed(WriteError::Unknown(_))) =
            (action.group(), &outcome)
        {
            context.poller.wrote_to(group);
        }
        if let (Action::Grow(purchase), Outcome::Resized(_)) = (&action, &outcome) {
            for pod in purchase
                .pods
                .iter()
                .filter_map(|key| context.cluster.pods.get(key))
            {
                if let Placement::Unschedulable { since } = pod.placement {
                    context.reporter.tell(&Record::Waited {
                        until: Milestone::Purchase,
                        time: now.since(since),
                    });
                }
            }
        }
        context
            .reporter
            .announce(&Record::Acted { action, outcome }, context.cluster);
    }

    /// Gives up what has not started. What has started runs to its end, as a write that is cut
    /// off leaves its outcome unknown.
    pub fn close(&mut self) {
        self.closing = true;
        self.listening.abort_all();
        for action in self.queue.clear() {
            let outcome = act::not_attempted(&action, "this replica has stopped leading");
            self.planner
                .record(&action, &outcome, self.ports.clock.now());
        }
    }

    pub fn is_over(&self) -> bool {
        self.closing && self.tasks.is_empty()
    }

    /// Closes, and leaves the next leader all that this one knows.
    pub async fn hand_over(&mut self, context: &mut Context<'_>) {
        self.close();
        self.finish_tasks(context).await;
        if self.dry_run.is_none() && self.ports.leadership.may_write() {
            self.queue
                .push(self.planner.intents(), self.planner.hand_over());
            self.start_actions(context);
            self.save_intents();
            self.write_status(context);
            self.finish_tasks(context).await;
        }
    }

    async fn finish_tasks(&mut self, context: &mut Context<'_>) {
        while let Some(done) = self.next().await {
            self.finished(done, context);
        }
    }
}
