//! The calls that a session makes beside the loop, and what it does with their results.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_cluster::ApiError;
use plimsoll_model::{GroupId, ObjectKey, PodEdit, RequestUpdate, Uid, WriteError};
use plimsoll_planner::{Action, Outcome, Question};
use tokio::time::{Instant, timeout};

use super::{Context, LearnedRead, Session};
use crate::{
    act,
    debounce::{AFTER_FAILURE, SOON},
    joined,
    queue::Revision,
    status::{DECISIONS_KEY, FLAGS_KEY, LEARNED_KEY},
};

const EXPANDER_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) enum Done {
    Acted(Box<Action>, Outcome),
    PodEdited(Result<(), ApiError>),
    Saved(Revision, Result<(), ApiError>),
    Answered(Result<Vec<GroupId>, String>),
    LearnedRead(Result<BTreeMap<String, String>, ApiError>),
    StatusWritten(Result<(), ApiError>),
    /// The provider has had news.
    Heard,
    RequestUpdated(Box<RequestUpdate>, Result<(), ApiError>),
}

impl Session {
    /// The next task to end; `None` if there is none. Safe to cancel.
    pub async fn next(&mut self) -> Option<Done> {
        tokio::select! {
            biased;
            Some(done) = self.tasks.join_next() => joined(done),
            Some(heard) = self.listening.join_next(), if !self.closing => {
                joined(heard).map(|()| Done::Heard)
            }
            else => None,
        }
    }

    pub(super) fn start_actions(&mut self, context: &Context<'_>) {
        for action in self.queue.start() {
            let stale = act::has_registered_since(&action, &self.ports, context.cluster);
            let check = match &action {
                Action::Terminate(termination) => self.fresh_checks.remove(&termination.instance),
                _ => None,
            };
            let ports = self.ports.clone();
            self.tasks.spawn(async move {
                let outcome = match stale {
                    true => Outcome::WriteFailed(WriteError::Stale),
                    false => act::perform(&ports, &action, check).await,
                };
                Done::Acted(Box::new(action), outcome)
            });
        }
    }

    pub(super) fn edit_pods(&mut self, edits: Vec<(ObjectKey, Uid, PodEdit)>) {
        for (pod, uid, edit) in edits {
            let api = self.ports.api.clone();
            (self.tasks)
                .spawn(async move { Done::PodEdited(api.edit_pod(&pod, &uid, &edit).await) });
        }
    }

    pub(super) fn save_intents(&mut self) {
        if let Some((revision, intents)) = self.queue.unsaved() {
            let (leadership, intents) = (self.ports.leadership.clone(), intents.to_owned());
            self.next_save = None;
            self.tasks
                .spawn(async move { Done::Saved(revision, leadership.save_state(&intents).await) });
        }
    }

    pub(super) fn ask(&mut self, question: Question) {
        if std::mem::replace(&mut self.asking, true) {
            return;
        }
        let expander = self.ports.expander.clone();
        self.tasks.spawn(async move {
            Done::Answered(match expander {
                Some(expander) => timeout(EXPANDER_TIMEOUT, expander.choose(&question))
                    .await
                    .unwrap_or_else(|_| Err(format!("no answer in {EXPANDER_TIMEOUT:?}"))),
                None => Err("none is connected".into()),
            })
        });
    }

    /// Only a leader listens, as a notice is taken off its queue by whoever reads it.
    pub(super) fn listen(&mut self) {
        let provider = self.ports.provider.clone();
        self.listening.spawn(async move { provider.listen().await });
    }

    pub(super) fn read_learned(&mut self) {
        let api = self.ports.api.clone();
        self.tasks
            .spawn(async move { Done::LearnedRead(api.read_status().await) });
    }

    pub(super) fn write_status(&mut self, context: &mut Context<'_>) {
        let (Some(writer), Some(report)) = (&mut self.status, &self.report) else {
            return;
        };
        let learned = (self.learned_read == LearnedRead::Done).then(|| self.planner.learned());
        let groups = self.ports.provider.groups();
        let extras = {
            let state = context.reporter.monitor.state();
            let flags = (state.flags.as_deref())
                .map(|it| (FLAGS_KEY.into(), serde_json::Value::from(it).to_string()));
            let past = (learned.is_some()).then(|| (DECISIONS_KEY.into(), state.past.stored()));
            flags.into_iter().chain(past).collect()
        };
        match writer.prepare(
            (report, context.cluster, &groups),
            learned,
            extras,
            self.ports.clock.now(),
        ) {
            Ok(None) => {}
            Ok(Some(status)) => {
                let api = self.ports.api.clone();
                self.tasks
                    .spawn(async move { Done::StatusWritten(api.write_status(&status).await) });
            }
            Err(error) => context.reporter.failed("render the status", error),
        }
    }

    pub fn finished(&mut self, done: Done, context: &mut Context<'_>) {
        match done {
            Done::Acted(action, outcome) => {
                self.queue.finished(&action);
                self.settle(*action, outcome, context);
            }
            Done::PodEdited(Ok(()) | Err(ApiError::Gone | ApiError::Fenced)) => {}
            Done::PodEdited(Err(error)) => context.reporter.failed("update a pod", error),
            Done::Saved(revision, Ok(())) => {
                self.next_save = Some(Instant::now());
                self.queue.saved(revision);
            }
            Done::Saved(revision, Err(error)) => {
                self.next_save = Some(Instant::now() + AFTER_FAILURE);
                context.reporter.failed("save state on the Lease", error);
                for action in self.queue.save_failed(revision) {
                    if let Action::Terminate(termination) = &action {
                        self.fresh_checks.remove(&termination.instance);
                    }
                    let outcome =
                        act::not_attempted(&action, "the intent could not be saved first");
                    self.settle(action, outcome, context);
                }
            }
            Done::Answered(answer) => {
                if let Err(error) = &answer {
                    context
                        .reporter
                        .failed("ask the gRPC expander, so every option stays", error);
                }
                self.asking = false;
                self.planner.answer(answer.unwrap_or_default());
                self.debounce.plan_within(SOON);
            }
            Done::LearnedRead(Ok(data)) if self.learned_read != LearnedRead::Done => {
                self.learned_read = LearnedRead::Done;
                let restore = |text: &String| context.reporter.monitor.state().past.restore(text);
                if let Some(Err(error)) = data.get(DECISIONS_KEY).map(restore) {
                    context.reporter.failed("read earlier decisions", error);
                }
                if let Some(learned) = data.get(LEARNED_KEY) {
                    self.restore_learned(learned, context.reporter);
                    self.debounce.plan_within(SOON);
                }
            }
            Done::LearnedRead(Err(error)) if self.learned_read == LearnedRead::Awaited => {
                self.learned_read = LearnedRead::Failed;
                context.reporter.failed("read the status ConfigMap", error);
            }
            Done::LearnedRead(_) => {}
            Done::Heard => {
                self.listen();
                self.debounce.plan_within(SOON);
            }
            Done::RequestUpdated(update, result) => self.request_updated(&update, result, context),
            Done::StatusWritten(result) => self.status_written(result, context),
        }
    }

    fn status_written(&mut self, result: Result<(), ApiError>, context: &mut Context<'_>) {
        if let Some(writer) = &mut self.status {
            writer.ended(result.is_ok());
        }
        match result {
            Ok(()) if self.learned_read == LearnedRead::Failed && !self.closing => {
                self.read_learned()
            }
            Ok(()) | Err(ApiError::Fenced) => {}
            Err(error) => context.reporter.failed("write the status ConfigMap", error),
        }
    }
}
