use std::time::Duration;

use plimsoll_cluster::{Change, Kind, Object, convert};
use plimsoll_model::{
    Effect, Inclusion, Node, ObjectKey, OwnerKind, Placement, PodRole, SafeToEvict, Selector,
    Taint, Time,
};

use crate::{change, pod, yaml};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn shown(selector: &Option<Selector>) -> String {
    let requirements = selector.as_ref().unwrap().0.iter().map(ToString::to_string);
    requirements.collect::<Vec<_>>().join(", ")
}

#[test]
fn placement_follows_the_schedulers_verdict() {
    let verdict = |reason| {
        format!(
            "conditions: [{{type: PodScheduled, status: 'False', reason: {reason}, lastTransitionTime: '1970-01-01T00:01:00Z'}}]"
        )
    };
    let refused = verdict("Unschedulable");
    let since = Time::from_unix_seconds(60);
    let cases = [
        ("", String::new(), Placement::Unjudged),
        ("", verdict("SchedulerError"), Placement::Unjudged),
        ("", refused.clone(), Placement::Unschedulable { since }),
        (
            "",
            format!("{refused}, nominatedNodeName: m"),
            Placement::Nominated("m".into()),
        ),
        (
            "schedulingGates: [{name: g}]",
            verdict("SchedulingGated"),
            Placement::Gated,
        ),
        ("nodeName: m", refused, Placement::Bound("m".into())),
    ];
    for (spec, status, expected) in cases {
        assert_eq!(pod("", spec, &status).placement, expected);
    }
}

#[test]
fn a_finished_pod_is_gone() {
    let gone = Change::Delete(Kind::Pod, ObjectKey::new("default", "p"));
    assert_eq!(
        change("{kind: Pod, metadata: {name: p}, status: {phase: Succeeded}}"),
        gone
    );
    assert_eq!(
        change(
            "{kind: Pod, metadata: {name: p}, spec: {nodeName: m, priority: x}, status: {phase: Failed}}"
        ),
        gone
    );
}

#[test]
fn nulls_and_newer_fields_change_nothing() {
    let noisy = pod(
        "labels: null, annotations: null, creationTimestamp: null, novel: {a: [1]}",
        "affinity: {podAffinity: null}, tolerations: null, containers: [{ports: null}], novel: 1, schedulerName: default-scheduler",
        "conditions: null",
    );
    assert_eq!(noisy, pod("", "", ""));
    assert_eq!(noisy.policy.grace, Duration::from_secs(30));
}

#[test]
fn annotations_are_read_as_cluster_autoscaler_reads_them() {
    let volumes = "volumes: [{name: ram, emptyDir: {medium: Memory}}, {name: a, emptyDir: {}}, {name: b, hostPath: {path: /}}]";
    let with = |key: &str, value: &str| {
        let metadata =
            format!("annotations: {{cluster-autoscaler.kubernetes.io/{key}: '{value}'}}");
        (*pod(&metadata, volumes, "").policy).clone()
    };
    assert_eq!(
        with("safe-to-evict", "false").safe_to_evict,
        Some(SafeToEvict::No)
    );
    assert_eq!(
        with("safe-to-evict", "on-completion").safe_to_evict,
        Some(SafeToEvict::OnCompletion)
    );
    assert_eq!(with("safe-to-evict", "True").safe_to_evict, None);
    assert_eq!(
        with("enable-ds-eviction", "maybe").daemon_eviction,
        Some(false)
    );
    assert_eq!(with("daemonset-pod", "true").role, PodRole::Daemon);
    assert_eq!(
        with("pod-scale-up-delay", "1m").scale_up_delay,
        Some(Duration::from_secs(60))
    );
    assert_eq!(with("pod-scale-up-delay", "soon").scale_up_delay, None);
    for (exempt, blocking) in [
        ("", Some("a,b")),
        ("a", Some("b")),
        ("a, b", Some("b")),
        ("b,a", None),
    ] {
        assert_eq!(
            with("safe-to-evict-local-volumes", exempt)
                .local_volume
                .as_deref(),
            blocking
        );
    }
    assert_eq!(
        pod("annotations: {kubernetes.io/config.mirror: x}", "", "")
            .policy
            .role,
        PodRole::Mirror
    );
}

#[test]
fn only_a_controller_of_the_right_group_is_a_known_owner() {
    let owned = |version: &str, kind: &str| {
        let owners = format!(
            "ownerReferences: [{{kind: Other, name: x}}, {{apiVersion: {version}, kind: {kind}, name: o, controller: true}}]"
        );
        let policy = pod(&owners, "", "").policy;
        (policy.owner.clone().unwrap().kind, policy.role)
    };
    assert_eq!(
        owned("batch/v1", "Job"),
        (OwnerKind::Job, PodRole::Workload)
    );
    assert_eq!(
        owned("batch.volcano.sh/v1alpha1", "Job").0,
        OwnerKind::Other("Job".into())
    );
    assert_eq!(
        owned("apps/v1", "DaemonSet"),
        (OwnerKind::DaemonSet, PodRole::Daemon)
    );
}

#[test]
fn host_ports_are_those_of_running_containers() {
    let ports = |spec: &str| {
        let pod = pod("", spec, "");
        let ports = pod.spec.host_ports.iter();
        ports
            .map(|port| format!("{:?} {} {:?}", port.protocol, port.port, port.address))
            .collect::<Vec<_>>()
    };
    let spec = "initContainers: [{ports: [{hostPort: 1}]}, {restartPolicy: Always, ports: [{hostPort: 2, hostIP: 0.0.0.0}]}], \
        containers: [{ports: [{containerPort: 3}, {hostPort: 4, protocol: UDP, hostIP: 10.0.0.1}]}]";
    assert_eq!(ports(spec), ["Tcp 2 None", "Udp 4 Some(10.0.0.1)"]);
    assert_eq!(
        ports(&format!("hostNetwork: true, {spec}"))[1],
        "Tcp 3 None"
    );
}

#[test]
fn label_keys_are_merged_once() {
    let term = |expressions: &str| {
        let spec = format!(
            "affinity: {{podAntiAffinity: {{{REQUIRED}: [{{topologyKey: z, matchLabelKeys: [rev, absent], mismatchLabelKeys: [team], \
            labelSelector: {{matchExpressions: [{{key: team, operator: Exists}}, {expressions}]}}}}]}}}}"
        );
        pod("namespace: shop, labels: {rev: b, team: t}", &spec, "")
            .spec
            .anti_affinity[0]
            .clone()
    };
    let manifest = term("");
    assert_eq!(shown(&manifest.selector), "team, rev=b, team notin (t)");
    assert_eq!(*manifest.namespaces, ["shop"]);
    let stored = "{key: rev, operator: In, values: [b]}, {key: team, operator: NotIn, values: [t]}";
    assert_eq!(term(stored), manifest);
    assert_eq!(
        shown(&term(&stored.replace("[b]", "[a]")).selector),
        "team, rev=a, team notin (t)"
    );
}

#[test]
fn only_hard_spread_is_kept() {
    let spec = "topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: ScheduleAnyway}, \
        {topologyKey: b, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev]}]";
    let pod = pod("labels: {rev: r}", spec, "");
    let [spread] = &*pod.spec.spread else {
        panic!("{pod:?}")
    };
    assert_eq!(
        (
            shown(&spread.selector).as_str(),
            spread.max_skew,
            spread.min_domains
        ),
        ("rev=r", 2, 1)
    );
    assert_eq!(
        (spread.node_affinity, spread.node_taints),
        (Inclusion::Honor, Inclusion::Ignore)
    );
}

#[test]
fn claims_are_listed_once_and_ephemeral_ones_are_named_after_the_pod() {
    let spec = "volumes: [{name: a, persistentVolumeClaim: {claimName: c}}, {name: b, persistentVolumeClaim: {claimName: c}}, {name: e, ephemeral: {}}]";
    let pod = pod("", spec, "");
    let claims: Vec<_> = pod
        .claims
        .iter()
        .map(|used| (used.claim.to_string(), used.ephemeral))
        .collect();
    assert_eq!(
        claims,
        [("default/c".into(), false), ("default/p-e".into(), true)]
    );
}

#[test]
fn what_is_not_modelled_is_named_and_the_rest_still_counts() {
    let node_term = |term| {
        format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{term}]}}}}}}")
    };
    let cases = [
        ("resourceClaims: [{name: gpu}]".into(), "resource claims"),
        (
            "volumes: [{awsElasticBlockStore: {volumeID: v}}]".into(),
            "an inline awsElasticBlockStore volume",
        ),
        (
            "tolerations: [{key: k, operator: SemverGt, value: '1'}]".into(),
            "toleration operator \"SemverGt\"",
        ),
        (
            node_term("{matchExpressions: [{key: k, operator: SemverGt}]}"),
            "selector operator \"SemverGt\"",
        ),
        (
            node_term("{matchFields: [{key: spec.x, operator: Exists}]}"),
            "matchFields key \"spec.x\"",
        ),
    ];
    for (spec, expected) in cases {
        let pod = pod("", &format!("{spec}, overhead: {{cpu: 1}}"), "");
        assert_eq!(pod.spec.unmodelled.as_ref().unwrap().to_string(), expected);
        assert_eq!(pod.spec.requests.cpu().units(), 1);
    }
}

#[test]
fn an_unreadable_bound_pod_keeps_its_node() {
    let text = "{kind: Pod, metadata: {name: p, labels: {app: a}}, spec: {nodeName: m, containers: [{resources: {requests: {cpu: lots}}}]}}";
    let Change::Unreadable {
        why,
        stand_in: Some(Object::Pod(pod)),
        ..
    } = change(text)
    else {
        panic!()
    };
    assert_eq!(
        why,
        "spec.containers[0].resources.requests.cpu: \"lots\" is not a quantity such as 500m, 2, 1.5Gi or 1e3"
    );
    assert_eq!(pod.placement, Placement::Bound("m".into()));
    assert_eq!(pod.policy.safe_to_evict, Some(SafeToEvict::No));
    assert!(pod.spec.unmodelled.is_some() && !pod.labels.is_empty());
    assert!(
        convert::pod(&yaml(&text.replace("lots", "-1")))
            .unwrap_err()
            .to_string()
            .ends_with("cpu is negative")
    );

    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let json = format!(
        r#"{{"metadata": {{"name": "p"}}, "spec": {{"priority": {deep}, "nodeName": "m"}}}}"#
    );
    assert!(matches!(
        convert::bytes(Kind::Pod, json.as_bytes()),
        Change::Unreadable {
            stand_in: Some(_),
            ..
        }
    ));
    assert!(matches!(
        convert::bytes(Kind::Pod, b"\xff{"),
        Change::Unreadable { stand_in: None, .. }
    ));
}

#[test]
fn a_toleration_can_compare_numbers() {
    let repels = |operator: &str, value: &str| {
        let spec = format!("tolerations: [{{key: sla, operator: {operator}, value: '900'}}]");
        Taint::new("sla", value, Effect::NoSchedule).repels(&pod("", &spec, "").spec.tolerations)
    };
    assert_eq!(
        ["950", "900", "850", "high"].map(|value| (repels("Gt", value), repels("Lt", value))),
        [(false, true), (true, true), (true, false), (true, true)]
    );
}

#[test]
fn a_node_affinity_term_with_an_invalid_value_matches_no_node() {
    let selects = |value: &str| {
        let term =
            format!("{{matchExpressions: [{{key: k, operator: NotIn, values: ['{value}']}}]}}");
        let spec =
            format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{term}]}}}}}}");
        pod("", &spec, "").spec.selects(&Node::default())
    };
    assert_eq!((selects("ssd"), selects("not a value!")), (true, false));
}

#[test]
fn a_gangs_pod_is_served_as_any_other() {
    let spec = pod("", "schedulingGroup: {podGroupName: g}", "").spec;
    assert_eq!(spec, pod("", "", "").spec);
}
