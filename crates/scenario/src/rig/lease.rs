//! When the running Plimsoll holds the lease.

use std::time::Duration;

use plimsoll_cluster::Term;
use plimsoll_flags::Config;
use plimsoll_model::Time;
use tokio::sync::watch;

pub(super) struct Lease {
    /// The annotation that one leader leaves for the next.
    pub state: Option<String>,
    duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
    candidate: Option<watch::Sender<Option<Term>>>,
    terms: u64,
    leading: bool,
    /// When an earlier holder's claim runs out.
    free_at: Time,
    taken: bool,
    /// Set while the API server is down: when a holder must give up.
    renew_by: Option<Time>,
}

impl Lease {
    pub fn new(config: &Config) -> Self {
        Self {
            state: None,
            duration: config.election.lease_duration,
            renew_deadline: config.election.renew_deadline,
            retry_period: config.election.retry_period,
            candidate: None,
            terms: 0,
            leading: false,
            free_at: Time::default(),
            taken: false,
            renew_by: None,
        }
    }

    pub fn stand(&mut self) -> watch::Receiver<Option<Term>> {
        self.candidate.insert(watch::Sender::new(None)).subscribe()
    }

    /// The candidate has gone. Unless it released the lease, that must first expire.
    pub fn withdraw(&mut self, now: Time, released: bool) {
        if self.leading && !released {
            self.free_at = now + self.duration;
        }
        if let Some(candidate) = self.candidate.take() {
            candidate.send_replace(None);
        }
    }

    pub fn set_taken(&mut self, now: Time, taken: bool) {
        if std::mem::replace(&mut self.taken, taken) && !taken {
            self.free_at = now + self.retry_period;
        }
    }

    pub fn set_reachable(&mut self, now: Time, reachable: bool) {
        if !reachable {
            self.renew_by.get_or_insert(now + self.renew_deadline);
        } else if self.renew_by.take().is_some() {
            self.free_at = self.free_at.max(now + self.retry_period);
        }
    }

    pub fn next_wake(&self) -> Option<Time> {
        let may_gain = self.candidate.is_some() && !self.taken && self.renew_by.is_none();
        if self.leading {
            self.renew_by
        } else {
            may_gain.then_some(self.free_at)
        }
    }

    /// Whether Plimsoll leads, if that has just changed.
    pub fn advance(&mut self, now: Time) -> Option<bool> {
        let ousted = self.leading && (self.taken || self.candidate.is_none());
        if !ousted && self.next_wake().is_none_or(|wake| wake > now) {
            return None;
        }
        self.leading = !self.leading;
        self.terms += 1;
        if let Some(candidate) = &self.candidate {
            candidate.send_replace(self.leading.then_some(Term(self.terms)));
        }
        Some(self.leading)
    }
}
