use std::{sync::Arc, time::Duration};

use plimsoll_model::{FailureKind, InstanceState};
use plimsoll_provider::{Fence, ObserveError, Provider, Scope};
use plimsoll_provider_aws::Options;

use crate::rig::*;

fn names(rig: &Rig) -> Vec<String> {
    rig.provider
        .groups()
        .iter()
        .map(|group| group.id.to_string())
        .collect()
}

fn count(rig: &Rig, state: InstanceState) -> usize {
    rig.a()
        .instances
        .iter()
        .filter(|instance| instance.state == state)
        .count()
}

#[tokio::test(start_paused = true)]
async fn tags_and_names_select_groups_across_short_pages() {
    let account = "{quirks: {shortPages: true}, groups: {a: {tags: {team: x}}, b: {tags: {team: z}}, c: {tags: {team: x}}, 'd:1': {discoverable: false, max: 8}}}";
    let discovery = [
        "asg:tag=k8s.io/cluster-autoscaler/enabled".into(),
        "asg:tag=team=x".into(),
    ];
    let options = Options::parse(
        &["0:20:d:1".into(), "1:2:ghost".into(), "0:3:c".into()],
        &discovery,
    )
    .unwrap();
    let rig = Rig::with(account, options, Fence::open()).await;
    assert_eq!(names(&rig), ["a", "c", "d:1", "ghost"]);
    assert_eq!(
        (
            rig.group("c").max,
            rig.group("d:1").max,
            rig.group("ghost").max
        ),
        (3, 8, 0)
    );
    assert_eq!(codes(&rig.group("d:1")), ["bounds-too-wide"]);
    assert_eq!(codes(&rig.group("ghost")), ["no-such-group"]);
}

#[test]
fn bad_flags_are_named() {
    let error = |nodes: &str, tags: &str| {
        Options::parse(&[nodes.into()], &[tags.into()])
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error("3:1:a", "asg:tag=k"),
        "--nodes=3:1:a: MIN is above MAX"
    );
    assert_eq!(
        error("1:a", "asg:tag=k"),
        "--nodes=1:a: expected MIN:MAX:NAME"
    );
    assert!(error("-1:2:a", "asg:tag=k").contains("whole numbers"));
    for bad in ["mig:tag=k", "asg:tag=", "asg:tag=a,,b", "asg:name=x"] {
        assert!(
            error("0:1:a", bad)
                .starts_with(&format!("--node-group-auto-discovery={bad}: expected"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_account_costs_at_most_six_calls_a_minute_and_changes_no_value() {
    let kinds = [
        "launchTemplateVersion: $Default",
        "managedNodeGroup: {}",
        "launchTemplate: {image: 'resolve:ssm:p'}",
        "min: 1",
    ];
    let groups: Vec<_> = (0..40)
        .map(|n| format!("g{n}: {{{}}}", kinds[n % 4]))
        .collect();
    let rig = Rig::new(&format!(
        "{{ssmParameters: {{p: ami-linux}}, groups: {{{}}}}}",
        groups.join(", ")
    ))
    .await;
    let before = rig.provider.groups();
    for _ in 0..15 {
        let calls = rig.calls("");
        rig.observe().await;
        assert!(
            (1..=6).contains(&(rig.calls("") - calls)),
            "{} calls",
            rig.calls("") - calls
        );
        pass(60).await;
    }
    assert_eq!(before.len(), 40);
    assert!(
        before
            .iter()
            .zip(rig.provider.groups())
            .all(|(old, new)| Arc::ptr_eq(old, &new))
    );

    rig.event("newTemplateVersion: {group: g39, template: {instanceType: m5.xlarge}}");
    rig.observe().await;
    assert_eq!(
        rig.group("g39").launch.machines[0].machine_type,
        "m5.xlarge"
    );
}

#[tokio::test(start_paused = true)]
async fn instances_are_followed_through_their_lifecycle() {
    let rig = Rig::new("groups: {a: {desired: 2, launchHook: 2m, terminateHook: 30m}}").await;
    let launch = rig.a().launch.clone();
    rig.event("enterStandby: {instance: a-1}");
    rig.observe().await;
    rig.shrink(&rig.ids()[0]).await.unwrap();
    rig.grow(1, None).await.unwrap();
    rig.poll_for(90).await;
    let states = [
        InstanceState::Parked,
        InstanceState::Leaving,
        InstanceState::Starting,
    ];
    assert_eq!(states.map(|state| count(&rig, state)), [1, 1, 1]);
    assert_eq!((rig.a().desired, rig.a().unfilled()), (1, 0));
    assert!(Arc::ptr_eq(&launch, &rig.a().launch));
    let first = &rig.a().instances[0];
    assert_eq!(
        first.provider_id.as_ref().unwrap().as_str(),
        format!("aws:///eu-central-1a/{}", first.id)
    );
}

#[tokio::test(start_paused = true)]
async fn warm_instances_are_found_with_or_without_the_permission() {
    for policy in ["", "deniedActions: [],"] {
        let rig = Rig::new(&format!(
            "{{{policy} groups: {{a: {{desired: 1, max: 4, warmPool: {{}}}}}}}}"
        ))
        .await;
        rig.observe().await;
        assert_eq!(
            (count(&rig, InstanceState::Warm), rig.a().active().count()),
            (3, 1),
            "{policy}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn replacement_is_seen_under_any_policy_and_ends() {
    let cases = [
        ("", "", "instanceRefresh: {group: a, warmup: 2m}"),
        (
            "deniedActions: [],",
            "",
            "instanceRefresh: {group: a, warmup: 2m}",
        ),
        (
            "",
            "managedNodeGroup: {}",
            "managedUpdate: {group: a, pace: 2m}",
        ),
    ];
    for (policy, settings, event) in cases {
        let rig = Rig::new(&format!(
            "{{{policy} groups: {{a: {{desired: 3, {settings}}}}}}}"
        ))
        .await;
        assert!(!rig.a().conditions.replacing);
        rig.event(event);
        let mut seen = Vec::new();
        for _ in 0..30 {
            pass(60).await;
            rig.observe().await;
            seen.push(rig.a().conditions.replacing);
        }
        assert!(
            seen[..5].iter().all(|replacing| *replacing) && !seen[29],
            "{policy} {event}: {seen:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn failed_launches_are_sorted_by_cause_within_seconds() {
    let cases = [
        ("capacity", "Failed", false, FailureKind::Capacity),
        ("capacity", "Cancelled", true, FailureKind::Capacity),
        ("spotPrice", "Failed", true, FailureKind::Capacity),
        ("unsupportedInZone", "Failed", false, FailureKind::Capacity),
        ("quota", "Failed", false, FailureKind::Quota),
        ("quota", "Failed", true, FailureKind::Quota),
        ("subnetFull", "Failed", false, FailureKind::Subnet),
        ("configuration", "Failed", false, FailureKind::Configuration),
    ];
    for (cause, status, spot, kind) in cases {
        let rig = Rig::new(&format!(
            "groups: {{a: {{zones: [eu-central-1b], launchTemplate: {{spot: {spot}}}}}}}"
        ))
        .await;
        rig.event(&format!("noCapacity: {{cause: {cause}, status: {status}}}"));
        let bought = rig.clock.now();
        rig.grow(2, None).await.unwrap();
        rig.poll_for(9).await;
        let failure = rig.a().failures.last().cloned().expect(cause);
        assert_eq!(
            (failure.kind, failure.zone.as_deref()),
            (kind, Some("eu-central-1b")),
            "{failure:?}"
        );
        assert!(failure.at >= bought);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_tag_costs_only_its_own_fact() {
    let rig = Rig::new(
        "
groups:
  a:
    zones: [eu-central-1a, eu-central-1b]
    suspendedProcesses: [Terminate]
    tags:
      k8s.io/cluster-autoscaler/node-template/label/pool: batch
      k8s.io/cluster-autoscaler/node-template/label/topology.kubernetes.io/zone: eu-central-1a
      k8s.io/cluster-autoscaler/node-template/labels/team: x
      k8s.io/cluster-autoscaler/node-template/taint/dedicated: NoSchedule
      k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage: 100GB
      k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime: 90s
      k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaleDownUnreadyTime: 1m
      k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownutilizationthreshold: NaN
      k8s.io/cluster_autoscaler/node-template/label/tier: x
      kubernetes.io/cluster/demo: owned
",
    )
    .await;
    let group = rig.a();
    assert_eq!(label(&rig.template("a"), "pool").unwrap().0, "batch");
    assert_eq!(
        label(&rig.template("a"), "topology.kubernetes.io/zone"),
        None
    );
    assert_eq!(
        (
            group.options.unneeded_time,
            group.options.utilization_threshold
        ),
        (Some(Duration::from_secs(90)), None)
    );
    assert!(group.conditions.terminations_suspended && group.conditions.rebalances_zones);
    let mut kinds = codes(&group);
    kinds.dedup();
    assert_eq!(
        kinds,
        [
            "contradicted-tag",
            "malformed-tag",
            "misspelt-tag",
            "az-rebalance",
            "suspended-process"
        ]
    );
    assert_eq!(group.problems.len(), 9);
    for meant in [
        "label/team",
        "label/tier",
        "autoscaling-options/scaledownunreadytime",
    ] {
        let fix = format!("rename it to k8s.io/cluster-autoscaler/node-template/{meant}");
        assert!(
            group.problems.iter().any(|problem| problem.fix == fix),
            "{fix}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_observation_says_why_and_keeps_the_groups() {
    let rig = Rig::new("groups: {a: {}}").await;
    rig.event("outage: {for: 1m}");
    assert!(matches!(
        rig.provider.observe(Scope::All).await,
        Err(ObserveError::Unavailable(_))
    ));
    pass(60).await;
    rig.event("denyActions: {actions: ['autoscaling:DescribeAutoScalingGroups']}");
    let result = rig.provider.observe(Scope::All).await;
    assert!(
        matches!(result, Err(ObserveError::Forbidden(text)) if text.contains("autoscaling:DescribeAutoScalingGroups"))
    );
    assert_eq!(names(&rig), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn the_probe_names_what_is_denied_and_only_reads() {
    let rig = Rig::new("{deniedActions: ['ec2:DescribeImages', 'eks:DescribeNodegroup'], groups: {a: {managedNodeGroup: {}}}}").await;
    let fixes: Vec<_> = rig
        .provider
        .probe()
        .await
        .into_iter()
        .map(|problem| problem.fix)
        .collect();
    assert_eq!(
        fixes,
        ["allow ec2:DescribeImages", "allow eks:DescribeNodegroup"]
    );
    assert_eq!(rig.calls(""), rig.calls("Describe") + rig.calls("Get"));
}

#[tokio::test(start_paused = true)]
async fn without_eks_only_a_new_template_looks_like_an_update() {
    let rig = Rig::new("{deniedActions: ['eks:DescribeNodegroup'], groups: {a: {desired: 2, managedNodeGroup: {}}}}").await;
    rig.event("newTemplateVersion: {group: a, template: {}}");
    // The first instance of the new version may be an update's. A later one says nothing.
    for replacing in [true, false] {
        pass(3700).await;
        rig.observe().await;
        rig.grow(1, None).await.unwrap();
        rig.poll_for(120).await;
        assert_eq!(rig.a().conditions.replacing, replacing);
    }
}
