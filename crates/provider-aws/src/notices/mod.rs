//! `--interruption-queue`: Spot, rebalance and maintenance notices from SQS.

mod event;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use plimsoll_model::{InstanceId, InstanceState, Interruption, Problem};
use plimsoll_provider::Provider;
use tokio::time::{Instant, sleep_until};

use self::event::Event;
use crate::{
    AwsProvider,
    api::{BATCH, Failure, Kind, Message},
    warning,
};

/// The longest that SQS lets a receive wait.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(20);
/// A notice stays on the queue until its Node has had this long to be tainted, so that a leader that
/// is killed meanwhile loses none.
const SETTLE: Duration = Duration::from_secs(3);
/// The least time between receives that bring nothing, and between those that fail.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));
/// A notice is kept this long for an instance that no read of its group shows yet.
const UNSEEN: Duration = Duration::from_mins(5);

/// What became of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageOutcome {
    Accepted,
    Repeated,
    /// It is about no instance of a managed group.
    Foreign,
    /// It announces nothing that Plimsoll acts on.
    Ignored,
    Malformed,
}

impl MessageOutcome {
    pub const ALL: &[Self] = &[
        Self::Accepted,
        Self::Repeated,
        Self::Foreign,
        Self::Ignored,
        Self::Malformed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Repeated => "repeated",
            Self::Foreign => "foreign",
            Self::Ignored => "ignored",
            Self::Malformed => "malformed",
        }
    }
}

/// It outlives each call of `listen`, any of which may be dropped.
pub(crate) struct Queue {
    /// Its name, until its URL is known.
    address: String,
    count: Arc<dyn Fn(MessageOutcome) + Send + Sync>,
    /// Each with when it came.
    notices: BTreeMap<String, (Interruption, Instant)>,
    /// Receipts of messages that have been read, and when each is to be deleted.
    undeleted: Vec<(String, Instant)>,
    failure: Option<Failure>,
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl Queue {
    pub fn new(address: &str, count: Arc<dyn Fn(MessageOutcome) + Send + Sync>) -> Self {
        Self {
            address: address.into(),
            count,
            notices: BTreeMap::new(),
            undeleted: Vec::new(),
            failure: None,
        }
    }

    pub fn notice(&self, instance: &str) -> Option<(InstanceId, Interruption)> {
        (self.notices.get(instance)).map(|(notice, _)| (instance.into(), *notice))
    }

    /// A denial is reported with all the others.
    pub fn problem(&self) -> Option<Problem> {
        let failure = self.failure.as_ref().filter(|it| it.kind != Kind::Denied)?;
        Some(warning(
            "queue-unreadable",
            format!(
                "the queue {} cannot be used, so notices may be missed: {failure}",
                self.address
            ),
            "check --interruption-queue, and that SQS can be reached; it is retried",
        ))
    }

    /// `state_of` tells of the instances of managed groups.
    fn take(
        &mut self,
        body: &str,
        state_of: impl Fn(&str) -> Option<InstanceState>,
    ) -> MessageOutcome {
        let (notice, instances) = match event::read(body) {
            None => return MessageOutcome::Malformed,
            Some(Event::Other) => return MessageOutcome::Ignored,
            Some(Event::Notice(notice, instances)) => (notice, instances),
        };
        let mut outcome = MessageOutcome::Foreign;
        for instance in instances {
            let state = state_of(&instance);
            let is_news = self
                .notices
                .get(&instance)
                .is_none_or(|(known, _)| notice < *known);
            // A warm pool stops its instances, and starts them again under the same id.
            let is_serving =
                state.is_none_or(|it| !matches!(it, InstanceState::Leaving | InstanceState::Warm));
            outcome = match (state, is_serving, is_news) {
                (None, ..) => outcome,
                _ if outcome == MessageOutcome::Accepted => outcome,
                (_, false, _) => MessageOutcome::Ignored,
                (_, _, true) => MessageOutcome::Accepted,
                (_, _, false) => MessageOutcome::Repeated,
            };
            if is_news && is_serving {
                self.notices.insert(instance, (notice, Instant::now()));
            }
        }
        outcome
    }
}

impl AwsProvider {
    /// Returns once a notice has come for an instance of a managed group.
    pub(crate) async fn await_notice(&self) {
        if self.state().queue.is_none() {
            return std::future::pending().await;
        }
        loop {
            let began = Instant::now();
            // Until the groups are known, every notice would seem foreign.
            let may_read = self.check_fence().is_ok() && !self.groups().is_empty();
            let result = match may_read {
                true => self.poll_queue().await,
                false => Ok((0, false)),
            };
            self.with_queue(|queue| {
                queue.failure = result
                    .clone()
                    .err()
                    .map(|it| queue.failure.take().unwrap_or(it))
            });
            match result {
                Ok((_, true)) => return,
                Ok((0, _)) => sleep_until(began + PAUSES.0).await,
                Ok(_) => {}
                Err(_) => sleep_until(Instant::now() + PAUSES.1).await,
            }
        }
    }

    fn with_queue<T: Default>(&self, work: impl FnOnce(&mut Queue) -> T) -> T {
        self.state().queue.as_mut().map(work).unwrap_or_default()
    }

    /// Says how many messages came, and whether any was news.
    async fn poll_queue(&self) -> Result<(usize, bool), Failure> {
        let mut url = self.with_queue(|queue| queue.address.clone());
        if !url.contains("://") {
            url = self.api.queue_url(&url).await?;
            self.with_queue(|queue| queue.address = url.clone());
        }
        let (due, is_done): (Vec<_>, _) = self.with_queue(|queue| {
            let due = queue
                .undeleted
                .extract_if(.., |(_, at)| *at <= Instant::now());
            (
                due.map(|(receipt, _)| receipt).collect(),
                queue.undeleted.is_empty(),
            )
        });
        for receipts in due.chunks(BATCH) {
            self.api.delete(&url, receipts).await?;
        }
        let messages = self
            .api
            .receive(&url, if is_done { LONG_POLL } else { SETTLE })
            .await?;
        Ok((messages.len(), self.take_messages(messages)))
    }

    fn take_messages(&self, messages: Vec<Message>) -> bool {
        let groups = self.groups();
        let state_of = |id: &str| {
            let mut instances = groups.iter().flat_map(|group| &group.instances);
            Some(instances.find(|it| it.id.as_str() == id)?.state)
        };
        self.with_queue(|queue| {
            queue.notices.retain(|id, (_, at)| match state_of(id) {
                Some(state) => state != InstanceState::Warm,
                None => at.elapsed() < UNSEEN,
            });
            let mut is_news = false;
            for Message { body, receipt } in messages {
                let outcome = queue.take(&body, state_of);
                (queue.count)(outcome);
                let is_accepted = outcome == MessageOutcome::Accepted;
                let wait = if is_accepted { SETTLE } else { Duration::ZERO };
                queue.undeleted.push((receipt, Instant::now() + wait));
                is_news |= is_accepted;
            }
            is_news
        })
    }
}
