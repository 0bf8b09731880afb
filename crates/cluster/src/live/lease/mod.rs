//! Leader election on a Lease, by client-go's rules so that Cluster Autoscaler takes part in it too.

mod elector;
mod record;

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use plimsoll_model::GoDuration;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::Instant,
};

use self::elector::Elector;
use super::{
    ConnectError,
    http::{Dialer, Http},
    troubles::{Troubles, lock},
};
use crate::{ApiError, Leadership, Term};

#[derive(Clone, Debug)]
pub struct LeaseOptions {
    pub namespace: String,
    pub name: String,
    /// Shown as the holder. Two processes that share one still never lead together.
    pub identity: String,
    /// How long others wait after the last renewal that they saw.
    pub duration: Duration,
    /// How long the leader goes on writing after its last renewal.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl LeaseOptions {
    /// Refuses timings under which two could lead at once, or none for long.
    pub fn check(&self) -> Result<(), String> {
        let [duration, deadline, period] =
            [self.duration, self.renew_deadline, self.retry_period].map(GoDuration);
        if self.retry_period.is_zero() {
            Err("--leader-elect-retry-period must be more than zero".into())
        } else if self.duration <= self.renew_deadline {
            Err(format!(
                "--leader-elect-lease-duration ({duration}) must be more than --leader-elect-renew-deadline ({deadline})"
            ))
        } else if self.renew_deadline <= self.retry_period + self.retry_period / 5 {
            Err(format!(
                "--leader-elect-renew-deadline ({deadline}) must be more than 1.2 times --leader-elect-retry-period ({period})"
            ))
        } else if self.identity.is_empty() {
            Err("the lease needs a holder's name, and this host has none".into())
        } else {
            Ok(())
        }
    }
}

/// This host's name, which in a pod is the pod's.
pub fn hostname() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The end of the right to write, on two clocks: the monotonic one stands still while a machine is
/// suspended, and the wall clock can be set back.
#[derive(Clone, Copy, Debug)]
struct Deadline {
    monotonic: Instant,
    wall: SystemTime,
}

impl Deadline {
    fn after(wait: Duration) -> Self {
        Self {
            monotonic: Instant::now() + wait,
            wall: SystemTime::now() + wait,
        }
    }

    fn is_ahead(&self) -> bool {
        Instant::now() < self.monotonic && SystemTime::now() < self.wall
    }
}

#[derive(Default)]
struct Shared {
    deadline: Mutex<Option<Deadline>>,
    state: Mutex<Option<String>>,
    term: watch::Sender<Option<Term>>,
}

impl Shared {
    fn may_write(&self) -> bool {
        lock(&self.deadline).is_some_and(|deadline| deadline.is_ahead())
    }
}

enum Command {
    Save(String, oneshot::Sender<Result<(), ApiError>>),
    Release(oneshot::Sender<()>),
}

/// [`Leadership`] by a Lease. Dropping it ends the candidacy.
pub struct Elected {
    shared: Arc<Shared>,
    commands: mpsc::Sender<Command>,
}

impl Elected {
    /// The handle, and the candidacy that stands behind it once it is run.
    pub(super) fn new(
        http: Http,
        troubles: Arc<Troubles>,
        options: LeaseOptions,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let shared = Arc::<Shared>::default();
        let (commands, inbox) = mpsc::channel(8);
        let elector = Elector::new(http, troubles, options, shared.clone());
        (Self { shared, commands }, elector.run(inbox))
    }
}

pub(super) fn spawn(
    dialer: Arc<Dialer>,
    troubles: Arc<Troubles>,
    options: LeaseOptions,
) -> Result<Elected, ConnectError> {
    const ORIGIN: &str = "starting the leader election";
    options.check().map_err(ConnectError)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| ConnectError::new(ORIGIN, &error))?;
    let http = {
        let _inside = runtime.enter();
        Http::new(dialer)
    };
    let http = match http {
        Ok(http) => http,
        Err(error) => {
            runtime.shutdown_background();
            return Err(error);
        }
    };
    let (elected, stand) = Elected::new(http, troubles, options);
    thread::Builder::new()
        .name("lease".into())
        .spawn(move || runtime.block_on(stand))
        .map_err(|error| ConnectError::new(ORIGIN, &error))?;
    Ok(elected)
}

#[async_trait]
impl Leadership for Elected {
    fn may_write(&self) -> bool {
        self.shared.may_write()
    }

    fn terms(&self) -> watch::Receiver<Option<Term>> {
        self.shared.term.subscribe()
    }

    fn load_state(&self) -> Option<String> {
        lock(&self.shared.state).clone()
    }

    async fn save_state(&self, state: &str) -> Result<(), ApiError> {
        if !self.may_write() {
            return Err(ApiError::Fenced);
        }
        let (reply, answer) = oneshot::channel();
        // If the elector has ended, the reply is dropped with the command.
        let _ = self.commands.send(Command::Save(state.into(), reply)).await;
        answer.await.unwrap_or(Err(ApiError::Fenced))
    }

    async fn release(&self) {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Release(reply)).await;
        let _ = answer.await;
    }
}
