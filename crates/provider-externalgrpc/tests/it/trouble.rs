//! Servers that are slow, that fail, or that lie.

use plimsoll_fake_plugin::{State, Status};
use plimsoll_model::{
    FailureKind, Growth, InstanceState, Removal, Resized, Withdrawal, WriteError,
};
use plimsoll_provider::{Provider, conformance::Rig};
use plimsoll_provider_externalgrpc::Node;

use crate::{
    THREE,
    cloud::WriteFault,
    plugin, problems,
    rig::{Plugin, pass},
};

type Written = Result<Resized, WriteError>;

async fn grow(provider: &dyn Provider, group: &str, from: u32) -> Written {
    provider
        .grow(&Growth {
            group: group.into(),
            from,
            units: 2,
            zone: None,
        })
        .await
}

async fn remove(provider: &dyn Provider, instance: &str) -> Written {
    provider
        .remove(&"a".into(), &instance.into(), Removal::Shrink)
        .await
}

async fn withdraw(provider: &dyn Provider, units: u32) -> Written {
    provider
        .withdraw(&Withdrawal {
            group: "a".into(),
            units,
            idle: Vec::new(),
        })
        .await
}

#[track_caller]
fn assert_refused(written: Written, words: &str) {
    assert!(
        matches!(&written, Err(WriteError::Refused(why)) if why.contains(words)),
        "{written:?}"
    );
}

fn register(plugin: &Plugin, provider_id: &str) {
    let mut node = Node::default();
    (node.provider_id, node.name) = (provider_id.into(), "worker".into());
    node.labels.insert("pool".into(), "a".into());
    plugin.nodes.0.lock().unwrap().push(node);
}

#[tokio::test]
async fn a_slow_group_costs_no_other() {
    let mut plugin = plugin().await;
    plugin.timeout = "3s";
    plugin.add("b", THREE);
    let provider = plugin.observed().await;
    plugin.cloud.world().pool("a").hangs = true;
    assert_eq!(problems(&*provider).await, ["group-unreadable"]);
    let group = provider.groups().remove(0);
    assert_eq!(
        (group.instances.len(), group.conditions.writes_frozen),
        (3, true)
    );
    assert!(!group.conditions.launches_suspended);
    pass(30).await;
    let (slow, sound) = tokio::join!(grow(&*provider, "a", 3), grow(&*provider, "b", 3));
    assert!(matches!(slow, Err(WriteError::Unavailable(_))), "{slow:?}");
    assert_eq!(sound.unwrap().to, 5);
    assert!(provider.groups()[0].conditions.launches_suspended);
    plugin.cloud.world().pool("a").hangs = false;
    assert_eq!(problems(&*provider).await, [""; 0]);
}

#[tokio::test]
async fn impossible_sizes_cost_only_their_group() {
    let plugin = plugin().await;
    plugin.add("b", THREE);
    plugin.add("c", THREE);
    plugin.cloud.world().pool("c").min = 10;
    for target in [-1, i32::MAX] {
        plugin.cloud.world().pool("a").target = target;
        let provider = plugin.observed().await;
        assert_eq!(problems(&*provider).await, ["group-unreadable"]);
        let groups = provider.groups();
        let shown = groups
            .iter()
            .map(|it| (it.desired, it.conditions.launches_suspended));
        assert_eq!(Vec::from_iter(shown), [(0, true), (3, false)]);
        assert_eq!(provider.problems()[0].code, "bad-bounds");
    }
}

#[tokio::test]
async fn a_purchase_that_does_not_show_is_not_made_again_for_five_minutes() {
    for answer in [Ok(()), Err(Status::deadline_exceeded("slow"))] {
        let plugin = plugin().await;
        let provider = plugin.observed().await;
        plugin.cloud.world().next_write = Some(WriteFault::Answers {
            applied: false,
            answer,
        });
        let _ = grow(&*provider, "a", 3).await;
        assert_eq!(provider.groups()[0].desired, 5);
        assert!(grow(&*provider, "a", 3).await.is_err());
        pass(36).await;
        assert_eq!(problems(&*provider).await, ["write-not-applied"]);
        assert_refused(grow(&*provider, "a", 3).await, "has not raised");
        assert_eq!(plugin.cloud.world().writes, ["increase 2"]);
        pass(270).await;
        assert_eq!(grow(&*provider, "a", 3).await.unwrap().to, 5);
    }
}

#[tokio::test]
async fn after_an_error_a_read_says_how_much_was_done() {
    let plugin = plugin().await;
    let provider = plugin.observed().await;
    let fail = |applied| {
        let answer = Err(Status::unknown("over quota"));
        plugin.cloud.world().next_write = Some(WriteFault::Answers { applied, answer });
    };
    fail(false);
    assert_refused(grow(&*provider, "a", 3).await, "over quota");
    plugin.cloud.world().next_write = Some(WriteFault::RunsOut);
    let resized = grow(&*provider, "a", 3).await.unwrap();
    assert!(resized.to == 4 && resized.shortfall.unwrap().message.contains("over quota"));
    fail(false);
    assert_refused(remove(&*provider, "toy://0001").await, "over quota");
    fail(true);
    assert_eq!(remove(&*provider, "toy://0001").await.unwrap().to, 3);
    assert_eq!(
        (
            provider.groups()[0].desired,
            plugin.cloud.world().writes.len()
        ),
        (3, 4)
    );
}

#[tokio::test]
async fn a_server_that_replaces_what_it_deletes_loses_no_second_node() {
    let plugin = plugin().await;
    let provider = plugin.observed().await;
    plugin.cloud.world().next_write = Some(WriteFault::Replaces);
    remove(&*provider, "toy://0001").await.unwrap();
    plugin.settle().await;
    assert_eq!(problems(&*provider).await, ["write-not-applied"]);
    assert!(provider.groups()[0].conditions.terminations_suspended);
    assert_refused(remove(&*provider, "toy://0002").await, "has not lowered");
    pass(1800).await;
    assert_eq!(remove(&*provider, "toy://0002").await.unwrap().to, 2);
}

#[tokio::test]
async fn a_surplus_of_instances_holds_removals_back_for_five_minutes() {
    let plugin = plugin().await;
    plugin.cloud.world().pool("a").target = 2;
    let provider = plugin.observed().await;
    let early = remove(&*provider, "toy://0001").await;
    assert!(
        matches!(early, Err(WriteError::Unavailable(_))),
        "{early:?}"
    );
    pass(300).await;
    assert_eq!(remove(&*provider, "toy://0001").await.unwrap().to, 1);
}

#[tokio::test]
async fn an_instance_of_two_groups_or_of_none_is_kept() {
    let plugin = plugin().await;
    plugin.add("b", THREE);
    plugin.cloud.world().pool("b").instances[0].0 = "toy://0001".into();
    let provider = plugin.observed().await;
    assert_refused(remove(&*provider, "toy://0001").await, "toy://0001");
    plugin.cloud.world().disowns = true;
    assert_refused(remove(&*provider, "toy://0002").await, "toy://0002");
    assert_eq!(problems(&*provider).await, ["disputed-instance"]);
    let states = Vec::from_iter(provider.groups()[0].instances.iter().map(|it| it.state));
    assert_eq!(
        states,
        [
            InstanceState::Held,
            InstanceState::Held,
            InstanceState::Running
        ]
    );
    assert_eq!(plugin.cloud.world().writes, [""; 0]);
    plugin.cloud.world().disowns = false;
    pass(3600).await;
    assert_eq!(remove(&*provider, "toy://0002").await.unwrap().to, 2);
}

#[tokio::test]
async fn the_server_is_shown_the_node_or_else_a_placeholder() {
    let plugin = plugin().await;
    register(&plugin, "toy://0001");
    let provider = plugin.observed().await;
    for instance in ["toy://0001", "toy://0002"] {
        remove(&*provider, instance).await.unwrap();
    }
    let deleted = plugin.cloud.world().deleted.clone();
    assert_eq!(
        (&*deleted[0].name, &*deleted[0].labels["pool"]),
        ("worker", "a")
    );
    let reason = &deleted[1].annotations["k8s.io/cluster-autoscaler/fake-node-reason"];
    assert_eq!(
        (&*deleted[1].name, &**reason),
        ("toy://0002", "unregistered")
    );
}

#[tokio::test]
async fn failed_instances_are_withdrawn_by_name_unless_they_have_joined() {
    let plugin = plugin().await;
    plugin.cloud.world().pool("a").target = 7;
    for id in ["x", "y", "z"] {
        let failing = (id.into(), State::OutOfResources("sold out".into()));
        plugin.cloud.world().pool("a").instances.push(failing);
    }
    register(&plugin, "y");
    let provider = plugin.observed().await;
    let group = provider.groups().remove(0);
    let failure = &group.failures[0];
    assert_eq!(
        (group.unfilled(), failure.kind, &*failure.message),
        (4, FailureKind::Capacity, "OutOfStock: sold out")
    );
    assert_eq!(withdraw(&*provider, 4).await, Err(WriteError::Stale));
    assert_eq!(provider.groups()[0].unfilled(), 3);
    assert_eq!(withdraw(&*provider, 3).await.unwrap().to, 5);
    assert_eq!(withdraw(&*provider, 1).await.unwrap().to, 4);
    assert_eq!(withdraw(&*provider, 1).await, Err(WriteError::Stale));
    let world = plugin.cloud.world();
    assert_eq!(world.writes, ["delete -2", "decrease -1"]);
    assert_eq!(
        Vec::from_iter(world.deleted.iter().map(|it| &it.name)),
        ["x", "z"]
    );
}
