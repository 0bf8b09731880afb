use std::time::Duration;

use plimsoll_model::{ObjectKey, Severity};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::Receiver,
    time::{Instant, timeout_at},
};

use super::{Call, Reply, pass, rbac_refusal, refusal, serve};
use crate::{
    Change, Store,
    live::{ReadError, UNAVAILABLE, http::Http},
};

fn pod(name: &str, version: &str) -> Value {
    json!({"metadata": {"namespace": "n", "name": name, "resourceVersion": version}})
}

fn list(items: &[Value], version: &str, next: &str) -> Reply {
    Reply::Json(
        200,
        json!({"metadata": {"resourceVersion": version, "continue": next}, "items": items}),
    )
}

fn event(what: &str, object: Value) -> String {
    format!("{}\n", json!({"type": what, "object": object}))
}

fn is_watch(call: &Call) -> bool {
    call.uri.contains("watch=true")
}

fn empty(call: &Call) -> Reply {
    if is_watch(call) {
        Reply::Stalling(Vec::new())
    } else {
        list(&[], "1", "")
    }
}

/// Answers calls about pods with these replies in turn, and all else as an empty cluster does.
fn pods(replies: Vec<Reply>) -> impl FnMut(&Call) -> Reply {
    let mut replies = replies.into_iter();
    move |call| match call.uri.starts_with("/api/v1/pods") {
        true => replies.next().unwrap_or_else(|| empty(call)),
        false => empty(call),
    }
}

async fn follow(changes: &mut Receiver<Change>, store: &mut Store, seconds: u64) {
    let end = Instant::now() + Duration::from_secs(seconds);
    while let Ok(Some(change)) = timeout_at(end, changes.recv()).await {
        store.apply(change);
    }
}

fn names(store: &Store) -> Vec<&str> {
    store.cluster().pods.keys().map(|key| &*key.name).collect()
}

#[tokio::test(start_paused = true)]
async fn it_lists_by_pages_and_watches_on_from_the_last_bookmark() {
    let events = [
        event("ADDED", pod("c", "11")),
        event("DELETED", pod("a", "12")),
        event("BOOKMARK", json!({"metadata": {"resourceVersion": "20"}})),
    ]
    .concat();
    let chunks = [
        &events[..9],
        &events[9..130],
        &events[130..],
        "{\"type\": \"ADD",
    ]
    .map(String::from);
    let (connection, calls) = serve(pods(vec![
        list(&[pod("a", "1")], "10", "to/ken"),
        list(&[pod("b", "2")], "10", ""),
        Reply::Ending(chunks.into()),
    ]));
    let (mut changes, mut store) = (
        connection.watch(vec![ObjectKey::new("n", "map")]),
        Store::default(),
    );
    follow(&mut changes, &mut store, 2).await;
    assert!(store.synced());
    assert_eq!(names(&store), ["b", "c"]);
    let ends = [
        "?limit=500",
        "&continue=to%2Fken",
        "&resourceVersion=10",
        "&resourceVersion=20",
    ];
    let sent = calls.to("/pods");
    assert!(
        sent.len() == 4
            && sent
                .iter()
                .zip(ends)
                .all(|(call, end)| call.uri.ends_with(end)),
        "{sent:?}"
    );
    assert_eq!(
        calls
            .to("/namespaces/n/configmaps?fieldSelector=metadata.name%3Dmap")
            .len(),
        2
    );

    drop(changes);
    let so_far = calls.to("").len();
    pass(600).await;
    assert_eq!(calls.to("").len(), so_far);
}

#[tokio::test(start_paused = true)]
async fn whatever_breaks_the_thread_of_events_leads_to_a_new_list() {
    let breaks = [
        Reply::Ending(vec![event(
            "ERROR",
            json!({"code": 410, "message": "too old"}),
        )]),
        refusal(410, "too old"),
        refusal(504, "Timeout: Too large resource version: 10, current: 3"),
        Reply::Stalling(vec![event("ADDED", pod("b", "11")), "<html>\n".into()]),
    ];
    for broken in breaks {
        let (connection, _) = serve(pods(vec![
            list(&[pod("a", "1")], "10", ""),
            broken,
            list(&[pod("x", "1")], "20", "token"),
            refusal(410, "the continue parameter is too old"),
            list(&[pod("z", "1")], "30", ""),
        ]));
        let mut store = Store::default();
        follow(&mut connection.watch(Vec::new()), &mut store, 3).await;
        assert_eq!(names(&store), ["z"]);
        assert_eq!(connection.troubles.problems(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_replaced_without_a_new_list() {
    let (connection, calls) = serve(pods(vec![
        list(&[], "10", ""),
        Reply::Stalling(vec![event("ADDED", pod("a", "11"))]),
        Reply::Stalling(vec![event("ADDED", pod("b", "12"))]),
    ]));
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 39).await;
    assert_eq!(names(&store), ["a"]);
    follow(&mut changes, &mut store, 12).await;
    assert_eq!(names(&store), ["a", "b"]);
    assert!(calls.to("/pods")[2].uri.ends_with("resourceVersion=11"));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_one_problem_and_is_retried_gently() {
    let back = Instant::now() + Duration::from_secs(60);
    let (connection, calls) = serve(move |call| {
        if call.at < back {
            Reply::ConnectionRefused
        } else {
            empty(call)
        }
    });
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 59).await;
    let problems = connection.troubles.problems();
    let [problem] = &problems[..] else {
        panic!("{problems:?}")
    };
    assert_eq!(
        (problem.code, problem.severity),
        (UNAVAILABLE, Severity::Warning)
    );
    assert_eq!(
        problem.message,
        "the API server at mock is unavailable: connection refused"
    );
    assert!(!store.synced() && calls.to("/pods").len() <= 16);
    follow(&mut changes, &mut store, 10).await;
    assert!(store.synced() && connection.troubles.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_no_list_does_not_pass_for_an_empty_one() {
    let (connection, _) = serve(|_| Reply::Json(200, json!({"kind": "Status", "metadata": {}})));
    let mut store = Store::default();
    follow(&mut connection.watch(Vec::new()), &mut store, 5).await;
    assert!(!store.synced());
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_ends_at_once_is_not_hammered() {
    let (connection, calls) = serve(|call| {
        if is_watch(call) {
            Reply::Ending(Vec::new())
        } else {
            empty(call)
        }
    });
    follow(&mut connection.watch(Vec::new()), &mut Store::default(), 60).await;
    assert!((5..=17).contains(&calls.to("/pods").len()));
}

#[tokio::test(start_paused = true)]
async fn a_lasting_refusal_is_reported_and_a_passing_one_is_not() {
    let start = Instant::now();
    let (connection, calls) = serve(move |call| {
        let second = (call.at - start).as_secs();
        match (call.uri.starts_with("/api/v1/pods?watch"), second) {
            (true, 0) => Reply::Ending(Vec::new()),
            (true, 1..3 | 10..200) => rbac_refusal("watch"),
            _ => empty(call),
        }
    });
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 9).await;
    assert!(store.synced());
    follow(&mut changes, &mut store, 190).await;
    assert!(!store.synced() && store.problems()[0].severity == Severity::Error);
    assert_eq!(calls.to("/pods?limit").len(), 1);
    follow(&mut changes, &mut store, 32).await;
    assert!(store.synced() && store.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn one_read_skips_a_bad_object_and_needs_only_the_required_kinds() {
    let bad = json!({"metadata": {"name": "bad"}, "spec": {"priority": "high"}});
    let mut listing = pods(vec![
        list(&[pod("a", "1"), bad], "1", "more"),
        list(&[pod("b", "1")], "1", ""),
    ]);
    let (connection, _) = serve(move |call| {
        if call.uri.contains("namespaces") {
            rbac_refusal("list")
        } else {
            listing(call)
        }
    });
    let store = connection
        .read_once(vec![ObjectKey::new("n", "map")])
        .await
        .unwrap();
    assert!(store.synced());
    assert_eq!((names(&store), store.problems().len()), (vec!["a", "b"], 3));

    let (connection, _) = serve(pods(vec![rbac_refusal("list"), Reply::Silence]));
    assert!(matches!(
        connection.read_once(Vec::new()).await,
        Err(ReadError::Forbidden(_))
    ));
    let silent = connection.read_once(Vec::new()).await.unwrap_err();
    assert_eq!(
        silent.to_string(),
        "the API server at mock cannot be used: no answer in 1m10s"
    );
}

#[tokio::test(start_paused = true)]
async fn one_silent_call_has_every_watch_reopened() {
    let mut watches = pods(vec![
        list(&[], "10", ""),
        Reply::Stalling(Vec::new()),
        Reply::Stalling(vec![event("ADDED", pod("a", "11"))]),
    ]);
    let (connection, _) = serve(move |call| {
        if call.uri == "/other" {
            Reply::Silence
        } else {
            watches(call)
        }
    });
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 10).await;
    let elsewhere = Http::new(connection.dialer.clone()).unwrap();
    elsewhere
        .get_bytes("/other", Duration::from_secs(4))
        .await
        .unwrap_err();
    follow(&mut changes, &mut store, 1).await;
    assert_eq!(names(&store), ["a"]);
    assert_eq!(connection.troubles.problems(), []);
}

#[tokio::test(start_paused = true)]
async fn the_store_is_not_synced_while_a_watch_is_behind() {
    let mut replies = vec![list(&[], "10", "")];
    replies.extend((0..5).map(|_| Reply::ConnectionRefused));
    let (connection, calls) = serve(pods(replies));
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 5).await;
    assert!(!store.synced());
    follow(&mut changes, &mut store, 5).await;
    assert!(store.synced());
    assert_eq!(calls.to("/pods?limit").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_refusals_of_a_server_that_is_starting_are_not_believed() {
    let start = Instant::now();
    let (connection, _) = serve(move |call| match (call.at - start).as_secs() {
        0..30 => Reply::ConnectionRefused,
        30..39 => rbac_refusal("list"),
        _ => empty(call),
    });
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 39).await;
    assert_eq!(store.problems(), []);
    follow(&mut changes, &mut store, 2).await;
    assert!(store.synced());
}

#[tokio::test(start_paused = true)]
async fn asked_to_list_again_it_watches_on_from_that_list_or_else_from_where_it_was() {
    let (connection, calls) = serve(pods(vec![
        list(&[pod("a", "1")], "10", ""),
        Reply::Stalling(Vec::new()),
        refusal(429, "too many requests"),
        Reply::Stalling(Vec::new()),
        list(&[pod("b", "2")], "20", ""),
    ]));
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 2).await;
    for (name, version) in [("a", "=10"), ("b", "=20")] {
        connection
            .relists
            .of(&crate::Source::All(crate::Kind::Pod))
            .notify_one();
        follow(&mut changes, &mut store, 1).await;
        assert!(store.synced());
        assert_eq!(names(&store), [name]);
        assert!(calls.to("/pods").last().unwrap().uri.ends_with(version));
    }
    assert_eq!(calls.to("/pods").len(), 6);
}

#[tokio::test(start_paused = true)]
async fn refused_credentials_become_an_error_if_they_last() {
    let renewed = Instant::now() + Duration::from_secs(60);
    let (connection, _) = serve(move |call| match call.at < renewed {
        true => refusal(401, "Unauthorized"),
        false => empty(call),
    });
    let errors = || {
        let mut problems = connection.troubles.problems();
        problems.retain(|problem| problem.severity == Severity::Error);
        Vec::from_iter(problems.iter().map(|problem| problem.code))
    };
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 29).await;
    assert!(errors().is_empty());
    follow(&mut changes, &mut store, 10).await;
    assert_eq!(errors(), ["credentials-refused"]);
    follow(&mut changes, &mut store, 32).await;
    assert!(store.synced() && connection.troubles.problems().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_refused_watch_waits_as_long_as_it_is_asked_to() {
    let busy = json!({"message": "too many requests", "details": {"retryAfterSeconds": 20}});
    let (connection, calls) = serve(pods(vec![list(&[], "10", ""), Reply::Json(429, busy)]));
    follow(&mut connection.watch(Vec::new()), &mut Store::default(), 25).await;
    let sent = calls.to("/pods");
    assert_eq!((sent[2].at - sent[1].at).as_secs(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_page_of_too_many_bytes_is_asked_for_again_with_fewer_objects() {
    let mut large = pod("large", "1");
    large["metadata"]["annotations"] = json!({"state": "x".repeat(13 << 20)});
    let (connection, calls) = serve(pods(vec![
        list(&[pod("a", "1")], "10", "next"),
        list(&[large], "10", ""),
        list(&[pod("b", "1")], "10", "last"),
        list(&[pod("c", "1")], "10", ""),
    ]));
    let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
    follow(&mut changes, &mut store, 2).await;
    assert_eq!(names(&store), ["a", "b", "c"]);
    let sent = calls.to("/pods?limit");
    let queries: Vec<_> = sent
        .iter()
        .filter_map(|it| it.uri.split('?').nth(1))
        .collect();
    assert_eq!(
        queries,
        [
            "limit=500",
            "limit=500&continue=next",
            "limit=50&continue=next",
            "limit=100&continue=last"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn dra_that_is_absent_is_no_problem_and_dra_that_is_forbidden_is_one() {
    for (is_served, problems) in [(false, 0), (true, 1)] {
        let (connection, _) =
            serve(
                move |call| match call.uri.strip_prefix("/apis/resource.k8s.io/v1") {
                    Some("") if is_served => {
                        let names = ["resourceslices", "resourceclaims", "deviceclasses"];
                        Reply::Json(
                            200,
                            json!({"resources": names.map(|name| json!({"name": name}))}),
                        )
                    }
                    Some("") => refusal(404, "not found"),
                    // A role is checked before the path is.
                    Some(_) => rbac_refusal("list"),
                    None if call.uri == "/version" => {
                        Reply::Json(200, json!({"gitVersion": "v1.33.4-eks-113cf36"}))
                    }
                    None => empty(call),
                },
            );
        let mut store = Store::default();
        follow(&mut connection.watch(Vec::new()), &mut store, 30).await;
        assert!(store.synced() && store.details().devices.unknown);
        assert_eq!(store.details().minor_version, Some(33));
        assert_eq!(store.problems().len(), problems, "{:?}", store.problems());
    }
}
