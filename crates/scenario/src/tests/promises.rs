//! The checker catches each promise being broken on purpose.

use plimsoll_fake_asg::{Entry, Fact, Writer};
use plimsoll_model::{Interned, Pod, PodSpec, Resources};

use super::{
    assert_broke, on_file,
    sabotage::{Sabotage, Writes},
    written,
};
use crate::{
    History, Promise, Run, Scenario, Verdict,
    history::{Event, Inside},
    judge, simulate,
};

pub(super) const WEB: &str = "{kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}";

/// Plays a scenario that passes when left alone.
pub(super) fn sabotaged(scenario: &Scenario, sabotage: Sabotage) -> Run {
    let honest = simulate(scenario).unwrap();
    assert!(honest.verdict.passed(), "{honest}");
    sabotage.play(scenario)
}

fn with_pods(alter: fn(Pod) -> Option<Pod>) -> Sabotage {
    Sabotage {
        pods: Some(alter),
        ..Sabotage::default()
    }
}

fn asking_for_nothing(pod: Pod) -> Pod {
    let spec = PodSpec {
        requests: Resources::default(),
        ..PodSpec::clone(&pod.spec)
    };
    Pod {
        spec: Interned::new(spec),
        ..pod
    }
}

#[test]
fn shrinking_by_number_lets_the_cloud_choose() {
    let run = sabotaged(
        &on_file("basics/grow-and-shrink"),
        Sabotage {
            writes: Writes::Unnamed,
            ..Sabotage::default()
        },
    );

    assert_broke(
        &run,
        Promise::NoBusyVictim,
        "AWS chose to terminate general-1, which was running default/database",
    );
}

/// Judges a group of five, left out of the cluster, after these events.
fn verdict_after(flags: &str, events: Vec<Event>) -> Verdict {
    let scenario = written(&format!(
        "flags: [{flags}]\naws: {{groups: {{a: {{desired: 5}}}}}}"
    ));
    let mut at = jiff::Timestamp::UNIX_EPOCH;
    let mut history = History::new(&scenario, at).unwrap();
    history.started(at);
    for event in events {
        at += std::time::Duration::from_secs(10);
        match event {
            Event::Cloud(fact) => history.cloud(Entry { at, fact }),
            other => history.push(at, other),
        }
    }
    judge(&scenario, &history, at)
}

fn read(returned: u32, actual: u32) -> Event {
    Event::Cloud(Fact::DesiredRead {
        group: "a".into(),
        returned,
        actual,
    })
}

fn write(from: u32, to: u32, by: Writer) -> Event {
    Event::Cloud(Fact::DesiredWritten {
        group: "a".into(),
        from,
        to,
        by,
    })
}

#[test]
fn a_scale_up_from_a_stale_size_is_caught_unless_another_writer_crossed_it() {
    let behind_its_own_write = vec![
        write(5, 9, Writer::ClientSet),
        read(5, 9),
        write(9, 7, Writer::ClientSet),
    ];
    assert!(verdict_after("", behind_its_own_write).broke(Promise::NoBusyVictim));
    let crossed = vec![
        read(5, 5),
        write(5, 9, Writer::Other),
        write(9, 7, Writer::ClientSet),
    ];
    assert!(!verdict_after("", crossed).broke(Promise::NoBusyVictim));
}

#[test]
fn buying_with_no_pod_pending_is_caught() {
    let verdict = verdict_after("", vec![read(5, 5), write(5, 6, Writer::ClientSet)]);
    assert!(verdict.broke(Promise::BuysWhatHelps));
}

#[test]
fn buying_what_the_instance_type_rules_out_is_caught() {
    let huge = WEB.replace("1500m", "64");
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{}}}}}}\nobjects: [{huge}]\ntimeline: [wait: 5m]"
    ));
    let run = sabotaged(&scenario, with_pods(|pod| Some(asking_for_nothing(pod))));
    assert_broke(&run, Promise::BuysWhatHelps, "rule out every pending pod");
}

#[test]
fn leaving_a_group_untried_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{}}}}}}\nobjects: [{WEB}]\ntimeline: [wait: 15m]"
    ));
    let run = sabotaged(
        &scenario,
        Sabotage {
            groups: Some(|groups, _| groups[0].max = 0),
            ..Sabotage::default()
        },
    );
    assert_broke(&run, Promise::BuysWhatHelps, "though a has room");
}

#[test]
fn draining_with_no_room_elsewhere_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{desired: 2}}}}}}\nobjects: [{WEB}]\ntimeline: [wait: 15m]"
    ));
    let run = sabotaged(&scenario, with_pods(|pod| Some(asking_for_nothing(pod))));
    assert_broke(
        &run,
        Promise::PodsHaveSomewhereToGo,
        "no other node has room",
    );
}

#[test]
fn ending_a_node_without_looking_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{desired: 2}}}}}}\nobjects: [{WEB}]\ntimeline: [wait: 15m]"
    ));
    let run = sabotaged(
        &scenario,
        Sabotage {
            blind: true,
            ..with_pods(|_| None)
        },
    );
    assert_broke(
        &run,
        Promise::PodsHaveSomewhereToGo,
        "without evicting default/web",
    );
    assert_broke(
        &run,
        Promise::ActsOnlyWhenEntitled,
        "without listing its pods",
    );
}

#[test]
fn one_groups_trouble_stalling_another_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{}}, b: {{launchTemplate: {{instanceType: m5.4xlarge}}}}}}}}\nobjects: [{WEB}]\ntimeline: [cloud: {{noCapacity: {{group: a}}}}, wait: 1h]"
    ));
    let sabotage = Sabotage {
        groups: Some(|groups, _| {
            groups[1].conditions.launches_suspended =
                groups[0].desired > 0 || !groups[0].failures.is_empty()
        }),
        ..Sabotage::default()
    };
    assert_broke(
        &sabotaged(&scenario, sabotage),
        Promise::TroubleStaysInItsGroup,
        "with a in trouble",
    );
}

#[test]
fn a_wait_without_a_reason_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{max: 0}}}}}}\nobjects: [{WEB}]\ntimeline: [wait: 15m]"
    ));
    assert_broke(
        &sabotaged(&scenario, with_pods(|_| None)),
        Promise::EveryWaitHasAReason,
        "why default/web-1 is pending",
    );
}

#[test]
fn acting_without_the_lease_is_caught() {
    let scenario = written(&format!(
        "aws: {{groups: {{a: {{}}}}}}\nobjects: [{WEB}]\ntimeline: [lease: down, wait: 1m]"
    ));
    let run = sabotaged(
        &scenario,
        Sabotage {
            ignores_lease: true,
            ..Sabotage::default()
        },
    );
    assert_broke(
        &run,
        Promise::ActsOnlyWhenEntitled,
        "resized a without the lease",
    );
}

#[test]
fn acting_in_a_dry_run_or_before_syncing_is_caught() {
    let after = |flags, synced| {
        let ready = [
            Inside::Leading(true),
            Inside::Synced(synced),
            Inside::Wrote("edited a node"),
        ];
        verdict_after(flags, ready.map(Event::Inside).into()).broke(Promise::ActsOnlyWhenEntitled)
    };
    assert!(!after("", true));
    assert!(after("", false));
    assert!(after("--dry-run", true));
}
