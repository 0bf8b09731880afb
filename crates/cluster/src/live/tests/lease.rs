use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::Method;
use plimsoll_model::Severity;
use serde_json::{Value, json};

use super::{Call, Reply, pass, rbac_refusal, refusal, serve};
use crate::{
    ApiError, Leadership, Term,
    live::{
        Elected, LeaseOptions,
        http::Http,
        troubles::{Troubles, lock},
    },
};

/// One Lease, kept as the API server keeps it.
#[derive(Default)]
struct Stored {
    lease: Option<Value>,
    version: u64,
}

impl Stored {
    fn put(&mut self, mut lease: Value) -> Reply {
        self.version += 1;
        lease["metadata"]["resourceVersion"] = self.version.to_string().into();
        Reply::Json(200, self.lease.insert(lease).clone())
    }

    fn answer(&mut self, call: &Call) -> Reply {
        let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
        match (&call.method, &self.lease) {
            (&Method::POST, None) => self.put(call.body.clone()),
            (_, None) => refusal(404, "not found"),
            (&Method::GET, Some(lease)) => Reply::Json(200, lease.clone()),
            (&Method::PUT, Some(lease)) if version(lease) == version(&call.body) => {
                self.put(call.body.clone())
            }
            _ => refusal(409, "conflict"),
        }
    }
}

type Server = Arc<Mutex<Stored>>;

#[derive(Clone, Copy)]
enum Line {
    Up,
    Dead,
    /// Calls arrive, and their answers do not.
    OneWay,
    Forbidden,
}

struct Candidate {
    elected: Elected,
    line: Arc<Mutex<Line>>,
    troubles: Arc<Troubles>,
}

fn options() -> LeaseOptions {
    LeaseOptions {
        namespace: "kube-system".into(),
        name: "cluster-autoscaler".into(),
        identity: "same-host".into(),
        duration: Duration::from_secs(15),
        renew_deadline: Duration::from_secs(10),
        retry_period: Duration::from_secs(2),
    }
}

impl Candidate {
    async fn stand(server: &Server) -> Self {
        let line = Arc::new(Mutex::new(Line::Up));
        let (server, state) = (server.clone(), line.clone());
        let (connection, _) = serve(move |call| match *lock(&state) {
            Line::Up => lock(&server).answer(call),
            Line::Dead => Reply::Silence,
            Line::OneWay => {
                lock(&server).answer(call);
                Reply::Silence
            }
            Line::Forbidden => rbac_refusal("get"),
        });
        let http = Http::new(connection.dialer.clone()).unwrap();
        let (elected, stand) = Elected::new(http, connection.troubles.clone(), options());
        tokio::spawn(stand);
        tokio::time::sleep(Duration::from_millis(100)).await;
        Self {
            elected,
            line,
            troubles: connection.troubles,
        }
    }

    fn set(&self, line: Line) {
        *lock(&self.line) = line;
    }

    fn term(&self) -> Option<u64> {
        self.elected.terms().borrow().map(|Term(number)| number)
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_hands_over_the_lease_and_its_state_at_once() {
    let server = Server::default();
    let (first, second) = (
        Candidate::stand(&server).await,
        Candidate::stand(&server).await,
    );
    first.elected.save_state("bought").await.unwrap();
    pass(60).await;
    assert_eq!((first.term(), second.term()), (Some(1), None));
    assert_eq!(second.elected.save_state("no").await, Err(ApiError::Fenced));
    first.elected.release().await;
    assert!(!first.elected.may_write());
    pass(2).await;
    assert_eq!((first.term(), second.term()), (None, Some(1)));
    assert_eq!(second.elected.load_state().as_deref(), Some("bought"));
}

#[tokio::test(start_paused = true)]
async fn no_two_may_ever_write_together() {
    let mut takeovers = 0;
    for seed in 0..8 {
        let (server, mut rng) = (Server::default(), fastrand::Rng::with_seed(seed));
        let all = [
            Candidate::stand(&server).await,
            Candidate::stand(&server).await,
            Candidate::stand(&server).await,
        ];
        let mut last = None;
        for _ in 0..2400 {
            if rng.u8(..25) == 0 {
                all[rng.usize(..3)]
                    .set([Line::Up, Line::Up, Line::Dead, Line::OneWay][rng.usize(..4)]);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
            let writers: Vec<_> = (0..3)
                .filter(|index| all[*index].elected.may_write())
                .collect();
            assert!(writers.len() <= 1, "seed {seed}: {writers:?}");
            if let [writer] = writers[..] {
                takeovers += u32::from(last.replace(writer).is_some_and(|last| last != writer));
            }
        }
    }
    assert!(takeovers > 20, "only {takeovers} takeovers were tried");
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_keeps_the_term_and_a_long_one_starts_another() {
    let leader = Candidate::stand(&Server::default()).await;
    leader.elected.save_state("kept").await.unwrap();
    leader.set(Line::OneWay);
    pass(5).await;
    leader.set(Line::Up);
    pass(30).await;
    assert_eq!(leader.term(), Some(1));

    leader.set(Line::Dead);
    pass(10).await;
    assert!(!leader.elected.may_write() && leader.term().is_none());
    pass(20).await;
    leader.set(Line::Up);
    pass(7).await;
    assert_eq!(
        (leader.term(), leader.elected.load_state().as_deref()),
        (Some(2), Some("kept"))
    );
    assert_eq!(leader.troubles.problems(), []);
}

#[tokio::test(start_paused = true)]
async fn anothers_lease_runs_from_when_it_was_last_seen_to_change() {
    let server = Server::default();
    // Its clock is decades slow, and its lease longer than ours.
    let renew = |second: u32| {
        let spec = json!({"holderIdentity": "ca", "leaseDurationSeconds": 30, "renewTime": format!("1999-01-01T00:00:{second:02}.000000Z")});
        lock(&server).put(json!({"metadata": {"labels": {"theirs": "kept"}}, "spec": spec}));
    };
    renew(0);
    let candidate = Candidate::stand(&server).await;
    pass(20).await;
    renew(20);
    pass(29).await;
    assert_eq!(candidate.term(), None);
    pass(3).await;
    assert_eq!(candidate.term(), Some(1));
    let lease = lock(&server).lease.clone().unwrap();
    assert_eq!(
        (
            &lease["metadata"]["labels"]["theirs"],
            &lease["spec"]["leaseTransitions"]
        ),
        (&json!("kept"), &json!(1))
    );

    renew(59);
    assert!(candidate.elected.save_state("late").await.is_err());
    assert!(!candidate.elected.may_write());
    candidate.elected.release().await;
    assert_eq!(
        lock(&server).lease.as_ref().unwrap()["spec"]["holderIdentity"],
        "ca"
    );
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_changes_no_leader_and_loses_no_state() {
    let server = Server::default();
    let (leader, standby) = (
        Candidate::stand(&server).await,
        Candidate::stand(&server).await,
    );
    leader.elected.save_state("kept").await.unwrap();
    leader.set(Line::Dead);
    lock(&server).lease = None;
    pass(3).await;
    leader.set(Line::Up);
    pass(30).await;
    assert_eq!((leader.term(), standby.term()), (Some(1), None));
    assert_eq!(leader.elected.load_state().as_deref(), Some("kept"));
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_may_not_read_the_lease_says_so() {
    let server = Server::default();
    let (_leader, standby) = (
        Candidate::stand(&server).await,
        Candidate::stand(&server).await,
    );
    standby.set(Line::Forbidden);
    pass(5).await;
    let problems = standby.troubles.problems();
    let [problem] = &problems[..] else {
        panic!("{problems:?}")
    };
    assert_eq!(problem.severity, Severity::Error);
    assert!(problem.message.contains("get leases.coordination.k8s.io"));
    standby.set(Line::Up);
    pass(3).await;
    assert_eq!(standby.troubles.problems(), []);
}

#[tokio::test]
async fn renewal_goes_on_while_the_callers_runtime_is_blocked() {
    let server = Server::default();
    let stored = server.clone();
    let (connection, _) = serve(move |call| lock(&stored).answer(call));
    let quick = LeaseOptions {
        retry_period: Duration::from_millis(10),
        ..options()
    };
    let elected = connection.elect(quick).unwrap();
    let blocked_until = std::time::Instant::now() + Duration::from_secs(30);
    while lock(&server).version < 5 {
        assert!(std::time::Instant::now() < blocked_until);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(elected.may_write());
}

#[test]
fn unsafe_timings_are_refused() {
    assert_eq!(options().check(), Ok(()));
    let long_deadline = LeaseOptions {
        renew_deadline: Duration::from_secs(15),
        ..options()
    };
    assert!(
        long_deadline
            .check()
            .unwrap_err()
            .starts_with("--leader-elect-lease-duration (15s)")
    );
    for seconds in [0, 9] {
        assert!(
            LeaseOptions {
                retry_period: Duration::from_secs(seconds),
                ..options()
            }
            .check()
            .is_err()
        );
    }
}
