use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use http::Method;
use plimsoll_model::{NodeEdit, ObjectKey, Severity, Uid};
use serde_json::json;

use super::{Call, Calls, Reply, pass, rbac_refusal, refusal, serve};
use crate::{
    ApiError, ClusterApi, Event, EventType, Leadership, Status, Subject, Unelected,
    live::{Api, ApiOptions},
};

fn leading(script: impl FnMut(&Call) -> Reply + Send + 'static) -> (Api, Calls, Arc<Unelected>) {
    let (connection, calls) = serve(script);
    let leadership = Arc::new(Unelected::writing());
    let options = ApiOptions {
        status: ObjectKey::new("kube-system", "status"),
        record_duplicated_events: false,
    };
    (
        connection.api(leadership.clone(), options),
        calls,
        leadership,
    )
}

fn in_turn(replies: Vec<Reply>) -> impl FnMut(&Call) -> Reply {
    let mut replies = replies.into_iter();
    move |_| replies.next().unwrap_or_else(fine)
}

fn fine() -> Reply {
    Reply::Json(200, json!({}))
}

async fn evict(api: &Api) -> Result<(), ApiError> {
    api.evict(
        &ObjectKey::new("n", "p"),
        &Uid("u".into()),
        Duration::from_secs(9),
    )
    .await
}

fn event(subject: Subject, message: &str) -> Event {
    Event {
        subject,
        event_type: EventType::Normal,
        reason: "ScaleDown",
        message: message.into(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_is_read_again_after_a_conflict_and_keeps_unknown_fields() {
    let node = |version, cordoned| json!({"metadata": {"resourceVersion": version}, "spec": {"novel": 1, "unschedulable": cordoned}});
    let (api, calls, _) = leading(in_turn(vec![
        Reply::Json(200, node("1", false)),
        refusal(409, "modified"),
        Reply::Json(200, node("2", false)),
        fine(),
        Reply::Json(200, node("3", true)),
        refusal(404, "nodes \"m\" not found"),
    ]));
    for expected in [Ok(()), Ok(()), Err(ApiError::Gone)] {
        assert_eq!(
            api.edit_node(&"m".into(), &[NodeEdit::Cordon]).await,
            expected
        );
    }
    let writes: Vec<_> = calls
        .writes()
        .into_iter()
        .map(|call| (call.method, call.body))
        .collect();
    assert_eq!(
        writes,
        [
            (Method::PUT, node("1", true)),
            (Method::PUT, node("2", true))
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_eviction_is_asked_once_and_its_answers_are_told_apart() {
    let failed = |why: &str| Err(ApiError::Failed(why.into()));
    let budget = json!({
        "message": "Cannot evict pod as it would violate the pod's disruption budget.",
        "details": {"causes": [{"reason": "DisruptionBudget", "message": "It needs 1."}]},
    });
    let refused =
        "Cannot evict pod as it would violate the pod's disruption budget. It needs 1. (HTTP 429)";
    let cases = [
        (Reply::Json(201, json!({})), Ok(())),
        (
            Reply::Json(429, budget),
            Err(ApiError::BudgetRefused(refused.into())),
        ),
        (
            refusal(429, "Too many requests"),
            failed("Too many requests (HTTP 429)"),
        ),
        (refusal(404, "pods \"p\" not found"), Err(ApiError::Gone)),
        (
            Reply::Json(404, json!("<html>")),
            failed("Not Found (HTTP 404)"),
        ),
        (
            refusal(409, "Precondition failed: UID in precondition: u"),
            Err(ApiError::Gone),
        ),
        (Reply::Silence, failed("no answer in 15s")),
    ];
    for (reply, expected) in cases {
        let (api, calls, _) = leading(in_turn(vec![reply]));
        assert_eq!(evict(&api).await, expected);
        let [call] = &calls.to("/api/v1/namespaces/n/pods/p/eviction")[..] else {
            panic!()
        };
        assert_eq!(
            call.body["deleteOptions"],
            json!({"gracePeriodSeconds": 9, "preconditions": {"uid": "u"}})
        );
    }
}

#[tokio::test(start_paused = true)]
async fn writes_that_wait_on_the_rate_limit_are_fenced_when_the_lease_goes() {
    let (api, calls, leadership) = leading(|_| fine());
    let lose = async {
        tokio::time::sleep(Duration::from_millis(1100)).await;
        leadership.release().await;
    };
    let (results, ()) = tokio::join!(join_all((0..30).map(|_| evict(&api))), lose);
    // The burst of 10, and 5 a second.
    assert_eq!(
        results
            .iter()
            .filter(|result| **result == Err(ApiError::Fenced))
            .count(),
        15
    );
    api.emit(event(Subject::Status, "late"));
    assert_eq!(
        api.write_status(&Status::default()).await,
        Err(ApiError::Fenced)
    );
    assert_eq!(
        api.edit_node(&"m".into(), &[NodeEdit::Cordon]).await,
        Err(ApiError::Fenced)
    );
    pass(60).await;
    assert_eq!(calls.writes().len(), 15);
}

#[tokio::test(start_paused = true)]
async fn only_a_refusal_by_rbac_is_a_missing_permission() {
    let (api, _, _) = leading(in_turn(vec![
        refusal(403, "admission webhook denied it"),
        rbac_refusal("create"),
        refusal(503, ""),
    ]));
    for problems in [0, 1, 1] {
        evict(&api).await.unwrap_err();
        assert_eq!(api.problems().len(), problems);
    }
    let problem = &api.problems()[0];
    assert_eq!(
        problem.message,
        "not permitted to create pods/eviction, so no node can be drained"
    );
    assert_eq!(problem.severity, Severity::Error);
    evict(&api).await.unwrap();
    assert_eq!(api.problems(), []);
}

#[tokio::test(start_paused = true)]
async fn a_fresh_list_drops_finished_pods_and_keeps_unreadable_ones() {
    let items = json!([
        {"metadata": {"name": "done"}, "spec": {"nodeName": "m"}, "status": {"phase": "Succeeded"}},
        {"metadata": {"name": "odd"}, "spec": {"nodeName": "m", "containers": 3}},
    ]);
    let (api, calls, _) = leading(in_turn(vec![Reply::Json(
        200,
        json!({"metadata": {}, "items": items}),
    )]));
    let pods = api.pods_on(&"m".into()).await.unwrap();
    assert_eq!(
        pods.iter().map(|pod| &*pod.key.name).collect::<Vec<_>>(),
        ["odd"]
    );
    assert_eq!(
        calls.to("")[0].uri,
        "/api/v1/pods?fieldSelector=spec.nodeName%3Dm"
    );
    assert!(
        api.pods_on(&"m".into()).await.is_err(),
        "an answer without items is not an empty node"
    );
}

#[tokio::test(start_paused = true)]
async fn the_status_is_created_when_absent_and_keeps_other_keys() {
    let stored = || {
        Reply::Json(
            200,
            json!({"metadata": {"uid": "u"}, "data": {"other": "kept"}}),
        )
    };
    let (api, calls, _) = leading(in_turn(vec![
        refusal(404, ""),
        refusal(404, ""),
        fine(),
        stored(),
        stored(),
    ]));
    assert!(api.read_status().await.unwrap().is_empty());
    let status = Status {
        data: [("status".into(), "s".into())].into(),
        last_updated: "t".into(),
    };
    api.write_status(&status).await.unwrap();
    api.write_status(&status).await.unwrap();
    api.emit(event(Subject::Status, "m"));
    pass(1).await;
    let writes = calls.writes();
    assert_eq!(
        (&writes[0].method, &writes[0].body["data"]),
        (&Method::POST, &json!({"status": "s"}))
    );
    assert_eq!(
        writes[1].body["data"],
        json!({"other": "kept", "status": "s"})
    );
    assert_eq!(writes[2].body["involvedObject"]["uid"], "u");
}

#[tokio::test(start_paused = true)]
async fn repeated_events_are_dropped_for_five_minutes_and_then_counted() {
    let (api, calls, _) = leading(|_| fine());
    let node = || Subject::Node("m".into());
    for (subject, message) in [
        (node(), "a"),
        (node(), "b"),
        (Subject::Status, "a"),
        (Subject::Status, "b"),
        (Subject::Status, "a"),
    ] {
        api.emit(event(subject, message));
    }
    pass(299).await;
    api.emit(event(node(), "a"));
    pass(2).await;
    assert_eq!(calls.to("/namespaces/kube-system/events").len(), 2);
    api.emit(event(node(), "a"));
    pass(1).await;
    let [first, again] = &calls.to("/api/v1/namespaces/default/events")[..] else {
        panic!()
    };
    assert_eq!(first.body["source"]["component"], "cluster-autoscaler");
    assert!(
        again
            .uri
            .ends_with(first.body["metadata"]["name"].as_str().unwrap())
    );
    assert_eq!(
        (&again.method, &again.body["count"]),
        (&Method::PATCH, &json!(2))
    );
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_pod_events_holds_up_nothing_else() {
    let (api, calls, _) = leading(|_| fine());
    for index in 0..20_000 {
        api.emit(event(
            Subject::Pod(ObjectKey::new("n", &format!("p{index}")), Uid::default()),
            "",
        ));
    }
    pass(1).await;
    api.emit(event(Subject::Status, "grown"));
    evict(&api).await.unwrap();
    pass(1).await;
    assert_eq!(calls.to("/kube-system/events").len(), 1);
    assert!(calls.writes().len() <= 22);
}
